"""`opx run` as a parent process."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import build_fact
from tool_test import ToolTest, calls_in, opx, python

ONE_CALL = "load(); fortran('dscal', 1, 2.0, [1], 1)\n"


class Run(ToolTest):
    @contextlib.contextmanager
    def waiting(self, code: str, **env: str) -> Iterator["subprocess.Popen[bytes]"]:
        """A run whose program has run `code`, and waits for its input to end."""
        program = python(code + "print(flush=True); os.read(0, 1)")
        with subprocess.Popen(
            [build_fact("OPX"), "run", "--report", self.scratch / "r.json", "--", *program],
            env={name: value for name, value in os.environ.items() if not name.startswith("OPX_")} | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            assert process.stdout is not None
            process.stdout.readline()
            yield process

    def calls_so_far(self) -> dict[str, int]:
        file = self.scratch / "r.json"
        return calls_in(json.loads(file.read_text())) if file.exists() else {}

    def test_passes_on_the_status_and_the_words(self) -> None:
        opx("run", "--", "sh", "-c", "exit 7", status=7)
        opx("run", "--", "sh", "-c", "kill -KILL $$", status=137)
        words = ["--mode", "[a,b]", "", "--", "a b", "$HOME"]
        self.assertEqual(opx("run", "--", "printf", "%s\n", *words).stdout.splitlines(), words)

    def test_reports_as_text_on_stderr_and_leaves_no_folder(self) -> None:
        done = opx("run", "--", *python(ONE_CALL), TMPDIR=str(self.scratch))
        self.assertEqual((done.stdout, list(self.scratch.iterdir())), ("", []))
        self.assertIn("dscal", done.stderr)

    def test_writes_each_report_asked_for_and_no_other(self) -> None:
        out = self.scratch
        reports = ("--report", f"{out}/a.txt,{out}/b.html", "--report", f"{out}/%p.trace.json")
        done = opx("run", *reports, "--", *python(ONE_CALL + "print(os.getpid())"), OPX_REPORT=f"{out}/c.txt")
        self.assertEqual(
            {file.name for file in out.iterdir()}, {"a.txt", "b.html", f"{int(done.stdout)}.trace.json"}
        )
        for file in out.iterdir():
            self.assertIn("dscal", file.read_text(), file.name)
        opx("run", "--", *python(ONE_CALL), OPX_REPORT=f"{out}/c.txt")
        self.assertIn("dscal", (out / "c.txt").read_text())

    def test_a_wrong_call_is_refused_before_the_program_starts(self) -> None:
        touch: tuple[str | Path, ...] = ("--", "touch", self.scratch / "started")
        self.assert_refused("nan_panik.*nan_panic", "run", "--mode", "all,nan_panik", *touch)
        self.assert_refused("can't be written", "run", "--report", self.scratch / "no" / "r.txt", *touch)
        self.assert_refused("ends in .txt", "run", "--report", self.scratch / "r.pdf", *touch)
        for name, value in (("OPX_PANIC", "maybe"), ("OPX_PANIC_SKIP", "dgem"), ("OPX_REPORT_EVERY", "soon")):
            self.assert_refused(f"{name}={value}", "run", *touch, **{name: value})
        self.assertFalse((self.scratch / "started").exists())
        self.assert_refused("after --", "run", "true")
        self.assert_refused("absent can't be started: No such file", "run", "--", self.scratch / "absent")

    def test_keeps_other_preloads_and_the_cores(self) -> None:
        code = "print(os.environ['LD_PRELOAD'])"
        self.assertEqual(
            opx("run", "--", *python(code), LD_PRELOAD="libm.so.6").stdout,
            build_fact("PRELOAD") + ":libm.so.6\n",
        )
        cores = opx("run", "--", *python("print(os.sched_getaffinity(0))"), OMP_PROC_BIND="true").stdout
        self.assertEqual(cores, f"{os.sched_getaffinity(0)}\n")

    def test_says_why_no_call_was_seen(self) -> None:
        self.assertRegex(self.profile("true")[0]["notes"][0], "statically.*renamed")
        self.assertIn("signal 9", self.profile("sh", "-c", "kill -KILL $$", status=137)[0]["notes"][0])
        self.assertIn("disabled", self.profile("true", OPX_MODE="disabled")[0]["notes"][0])

    def test_says_that_a_static_program_loads_no_preload(self) -> None:
        ldconfig = Path("/sbin/ldconfig")
        if not ldconfig.exists() or b"/ld-linux" in ldconfig.read_bytes()[:1024]:
            self.skipTest("there is no static ldconfig")
        self.assertIn("static or setuid", self.profile(ldconfig, "--version")[0]["notes"][0])

    def test_passes_on_sigterm_and_says_that_calls_may_be_missing(self) -> None:
        with self.waiting(ONE_CALL) as process:
            process.terminate()
            self.assertEqual(process.wait(), 128 + signal.SIGTERM)
        self.assertEqual(self.calls_so_far(), {"dscal": 1})
        self.assertIn("may be missing", (self.scratch / "r.json").read_text())

    def test_reports_after_ctrl_c(self) -> None:
        with self.waiting(ONE_CALL) as process:
            os.killpg(process.pid, signal.SIGINT)
            self.assertEqual(process.wait(), 128 + signal.SIGINT)
        self.assertEqual(self.calls_so_far(), {"dscal": 1})

    def test_reports_while_the_program_idles(self) -> None:
        with self.waiting(ONE_CALL * 3, OPX_REPORT_EVERY="0.1"):
            # ctest's time limit ends this if the report never comes.
            while self.calls_so_far() != {"dscal": 3}:
                time.sleep(0.01)
        self.assertNotIn("may be missing", (self.scratch / "r.json").read_text())
