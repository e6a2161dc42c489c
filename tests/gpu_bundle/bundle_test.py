"""Tests the bundle, its verdicts and its benchmark, with no GPU. CMakeLists.txt gives PROJECT_PROGRAMS."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

from gpu_machine import Log, Machine
from gpu_tests import Batch, Tally, run_batch
from run_bundle import outcome_of

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
# ./dev test installs NumPy for this interpreter.
DEV_PYTHON = SOURCE / "build" / "venv" / "bin" / "python3"


def programs() -> dict[str, str]:
    return {Path(path).name: path for path in os.environ["PROJECT_PROGRAMS"].split(":")}


def run(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


class WithScratch(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="opx-")
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)


class Bundle(WithScratch):
    def make(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return run(sys.executable, HERE / "make_bundle.py", "--out", self.scratch / "bundle", *arguments)

    def test_is_small_loads_by_itself_and_says_that_it_found_no_gpu(self) -> None:
        made = self.make(*programs().values())
        self.assertEqual(made.returncode, 0, made.stderr)
        bundle = (self.scratch / "bundle").rename(self.scratch / "moved elsewhere")
        self.assertLess(sum(file.stat().st_size for file in bundle.rglob("*")), 40 * 2**20)
        self.assertIn("libopenblas", (bundle / "licences" / "index.txt").read_text())
        with tarfile.open(bundle / "programs.tar.gz") as tar:
            self.assertNotRegex(" ".join(tar.getnames()), r"/lib(cuda|nvrtc|cublas|cusolver|c\.so)|fake_cuda")

        ran = run(bundle / "run", self.scratch / "results", CUDA_VISIBLE_DEVICES="", LD_LIBRARY_PATH="")
        self.assertEqual(ran.returncode, 77, ran.stdout + ran.stderr)
        self.assertRegex(ran.stdout, r"load +passed")
        self.assertRegex(ran.stdout, r"Found no GPU: .*(driver|device)")
        for stage in ("tests", "sanitizers", "benchmarks"):
            self.assertRegex(ran.stdout, rf"{stage} +SKIPPED")
        self.assertEqual((self.scratch / "results" / "summary.txt").read_text(), ran.stdout)

    def test_is_refused_over_its_limit(self) -> None:
        made = self.make("--limit", "1", programs()["opx_gpu_probe"])
        self.assertIn("must stay under 1", made.stderr)
        self.assertEqual((made.returncode, list(self.scratch.iterdir())), (1, []))


# This script prints as GoogleTest does under --gtest_fail_fast. Each test does what its name says.
TEST_PROGRAM = r"""#!/bin/sh
for test in $(echo "${1#*=}" | tr : ' '); do
  echo "[ RUN      ] $test"
  case $stopped$test in
    Fails) echo "[  FAILED  ] $test, where GetParam() = 0 (1 ms)"; stopped=yes ;;
    Skips | yes*) echo "[  SKIPPED ] $test (0 ms)" ;;
    Crashes) kill -KILL $$ ;;
    Hangs) sleep 600 ;;
    SpoilsTheExit) echo "[       OK ] $test (1 ms)"; status=1 ;;
    *) echo "[       OK ] $test (1 ms)" ;;
  esac
done
exit ${status:-0}
"""


class Verdicts(WithScratch):
    def tally(self, *tests: str, seconds: float = 60, checker_says: str | None = None) -> Tally:
        program = self.scratch / "tests"
        program.write_text(TEST_PROGRAM)
        program.chmod(0o755)
        with tarfile.open(self.scratch / "programs.tar", "w") as tar:
            tar.add(program, "bin/tests")
        machine = Machine(self.scratch / "programs.tar", self.scratch)
        checker = (
            [] if checker_says is None else ["sh", "-c", f'"$@"; echo "===== {checker_says}"', "checker"]
        )
        log = Log(self.scratch / "log")
        return run_batch(
            machine, Batch(machine.programs / "tests", tests), time.monotonic() + seconds, log, checker
        )

    def test_a_failure_or_a_crash_costs_only_its_own_test(self) -> None:
        tally = self.tally("First", "Fails", "Skips", "Second", "Crashes", "Third")
        failed = ["Fails", "Crashes, in which the program died of signal 9"]
        self.assertEqual(tally, Tally(passed=["First", "Second", "Third"], skipped=["Skips"], failed=failed))
        self.assertEqual(outcome_of("", tally).verdict, "FAILED")

    def test_a_hang_is_cut_off(self) -> None:
        tally = self.tally("Hangs", "Next", seconds=0.3)
        self.assertEqual(tally, Tally(unfinished=["Hangs", "Next"]))
        self.assertEqual(outcome_of("", tally).verdict, "CUT OFF")

    def test_only_a_clean_run_passes(self) -> None:
        self.assertEqual(outcome_of("", self.tally("First", "Skips")).verdict, "passed")
        self.assertEqual(outcome_of("", self.tally("Skips")).verdict, "SKIPPED")
        self.assertEqual(outcome_of("", self.tally("SpoilsTheExit")).verdict, "FAILED")

    def test_a_sanitizer_has_to_say_that_it_found_nothing(self) -> None:
        for words, verdict in {
            "ERROR SUMMARY: 0 errors": "passed",
            "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)": "passed",
            "RACECHECK SUMMARY: 2 hazards displayed (0 errors, 2 warnings)": "FAILED",
            "Error: Device not supported": "FAILED",
        }.items():
            self.assertEqual(outcome_of("", self.tally("First", checker_says=words)).verdict, verdict, words)


class Benchmark(WithScratch):
    def test_agrees_with_numpy_on_the_fake_cuda_and_gives_no_figure(self) -> None:
        python = DEV_PYTHON if DEV_PYTHON.exists() else sys.executable
        if run(python, "-c", "import numpy").returncode != 0:
            self.skipTest(f"{python} has no NumPy")
        # One peer raises and the other crashes, whether or not the real ones are installed.
        (self.scratch / "torch.py").write_text("raise ImportError('none here')")
        (self.scratch / "cupy.py").write_text("import os; os._exit(1)")
        script = SOURCE / "benchmarks" / "gpu" / "benchmark.py"
        options = ("--library", programs()["libopx_gpu_bench.so"], "--side", "48", "--rounds", "1")
        ran = run(python, script, *options, "--out", self.scratch, PYTHONPATH=str(self.scratch))

        self.assertEqual(ran.returncode, 3, ran.stdout + ran.stderr)
        found = json.loads((self.scratch / "benchmarks.json").read_text())
        self.assertGreater(len(found["rows"]), 90)
        agreed = {row["name"].partition("/")[2] for row in found["rows"] if row["result"] == "ran and agreed"}
        self.assertLessEqual({"add_bf16", "fused_chain", "softmax", "layer_norm", "encoder_8x128"}, agreed)
        for row in found["rows"]:
            needs_peer = "PyTorch" in row["measure"] or "CuPy" in row["measure"]
            self.assertEqual(row["result"], "not measured" if needs_peer else "ran and agreed", row["name"])
            self.assertFalse(row.keys() & {"ratio", "seconds"})
        self.assertIn("PyTorch: ImportError: none here", ran.stdout)
        self.assertIn("CuPy: it crashed or hung", ran.stdout)
        self.assertNotRegex(ran.stdout, r"\d (ms|µs|GB/s)")
