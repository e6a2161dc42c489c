"""`opx run` of programs that end in other ways than by `exit`, and input that is meant to do harm."""

import json
import signal
import subprocess
import zipfile

from harness import build_fact
from tool_test import ABORTED, ToolTest, calls_in, opx, python

TERMINATED = 128 + signal.SIGTERM


class Endings(ToolTest):
    def assert_whole(self, steps: str, status: int, out: str = "", **env: str) -> None:
        """The steps hold one of opx's ops and a thousand BLAS calls, of which only the first has a draft."""
        with self.subTest(steps):
            report, done = self.profile(build_fact("ENDINGS"), *steps.split(), status=status, **env)
            calls = {op["name"]: op["calls"] for op in report["ops"]}
            self.assertEqual((calls.get("dscal"), calls.get("add"), done.stdout), (1000, 1, out))
            self.assertEqual(bool(report["notes"]), status != 0)

    def test_the_preload_and_the_library_both_report_whichever_came_first(self) -> None:
        for work in ("blas add", "add blas"):
            self.assert_whole(f"{work} term done", TERMINATED)
            self.assert_whole(f"{work} int done", 128 + signal.SIGINT)
            self.assert_whole(f"{work} throw", ABORTED)
            self.assert_whole(f"handle-term {work} term term done", 0, "handled\nhandled\ndone\n")
            self.assert_whole(f"handle-term-by-_exit {work} term", 4)
        self.assert_whole("add blas term-in-malloc for-ever", TERMINATED)

    def test_periodic_reports_keep_no_program_alive(self) -> None:
        self.assert_whole("add blas pthread-exit", 0, OPX_REPORT_EVERY="0.1")

    def test_python_still_gets_its_keyboard_interrupt(self) -> None:
        code = """
            load(); [fortran('dscal', 1, 2.0, [1], 1) for _ in range(50)]
            try: os.kill(os.getpid(), 2); os.read(os.pipe()[0], 1)
            except KeyboardInterrupt: print('interrupted', flush=True); os.kill(os.getpid(), 9)
        """
        reset = "import signal; signal.signal(2, signal.default_int_handler)\n"
        program = python(code)
        report, done = self.profile(*program[:-1], reset + program[-1], status=137)
        self.assertEqual((calls_in(report), done.stdout), ({"dscal": 50}, "interrupted\n"))

    def test_a_script_that_ctrl_c_ends_has_its_trace(self) -> None:
        """Python ends by raising the signal again, under the default action."""
        code = """
            import signal; signal.signal(2, signal.default_int_handler)
            load(); [fortran('dscal', 1, 2.0, [1], 1) for _ in range(50)]
            os.kill(os.getpid(), 2); os.read(os.pipe()[0], 1)
        """
        file = self.scratch / "r.trace.json"
        opx("run", "--report", file, "--", *python(code), status=128 + signal.SIGINT)
        names = [event["name"] for event in json.loads(file.read_text())["traceEvents"]]
        self.assertEqual(names.count("dscal"), 50)

    def test_says_that_the_ops_of_a_killed_program_are_missing(self) -> None:
        report, _ = self.profile(build_fact("ENDINGS"), "blas", "add", "kill", status=137)
        self.assertIn("its ops are missing", " ".join(report["notes"]))


class HarmfulInput(ToolTest):
    def test_a_huge_list_of_empty_rows_is_refused_in_little_memory(self) -> None:
        file = self.scratch / "huge.json"
        file.write_text('{"format": "opx-profile", "version": 1, "ops": [' + "{}," * 40_000_000 + "{}]}")
        command = ["prlimit", f"--data={1 << 30}", build_fact("OPX"), "report", str(file)]
        done = subprocess.run(command, capture_output=True, text=True, env={"OMP_NUM_THREADS": "1"})
        self.assertEqual(done.returncode, 2)
        self.assertIn("which no report does", done.stderr)

    def test_control_characters_are_shown_as_text(self) -> None:
        name = "a\x1b[2J\x9bb"
        opx("convert", self.constant_column(), self.scratch / "x.npy")
        with zipfile.ZipFile(self.scratch / "x.npz", "w") as archive:
            # libzip refuses an ESC in a name that is marked as UTF-8.
            for member in (name.replace("\x1b", "\x9b"), "other"):
                archive.write(self.scratch / "x.npy", f"{member}.npy")
        self.assertIn("a?[2J?b", opx("check", self.scratch / "x.npz").stdout)
        self.assertIn("a?[2J?b", opx("report", name, status=2).stderr)
        self.assertIn("a?[2J?b", opx("info", name, status=2).stderr)
