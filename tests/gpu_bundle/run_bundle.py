#!/usr/bin/env python3
"""Runs opx's GPU tests, compute-sanitizer and the benchmarks on the first GPU, in under 8 minutes.

It changes none of the card's settings. Exit status: 0 if every stage passed, 77 if there is no GPU, else 1.
NVIDIA's libraries are looked for in LD_LIBRARY_PATH, Python's nvidia wheels, CUDA_HOME and /usr/local/cuda,
in that order. compute-sanitizer is looked for on the PATH, and then in the last three. The programs are
unpacked under TMPDIR, and licences/ has the notices of the libraries that they carry.
"""

import argparse
import json
import os
import re
import resource
import shlex
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpu_machine import COMPILER_RUNTIME, GLIBC, Log, Machine, find_sanitizer, loaded_libraries
from gpu_tests import Batch, Tally, batches, list_tests, run_batch, total

BUNDLE = Path(__file__).resolve().parent
NO_GPU = 77

# Each stage must end this many seconds into the run. One that ends early leaves its time to the next.
DEADLINES = {"load": 40, "tests": 220, "sanitizers": 315, "benchmarks": 465}

GPU_TESTS = "*cuda*:Cuda*"
# These fill the card's memory, so they run last, by themselves.
LONE_TESTS = re.compile("Alone|OutOfMemory")
LONE_SECONDS = 20

# Between them, these small tests reach each of SKELETONS, as the stage checks.
SANITIZED_TESTS = {
    "opx_backend_tests": "CudaPaths.*",
    "opx_executioner_tests": "*/BlasPanic.*/cuda*",
    "opx_op_tests": ":".join(
        f"*/{test}*/cuda"
        for test in (
            "Fuse.GivesTheFormulasValues",
            "Fuse.ReducesPoints",
            "Gradient.HasTheWords",
            "Layers.GivePyTorchsValues",
            "OrderOps.GiveKnownValues",
            "Scattering.TheFunctionsGive",
            "Sorts.TakeLongLines",
            "OpPanic.Summations",
            "Linalg.AnOutMayOverlap",
            "Movement.EachCall",
            "Potrf.FailsOnANanPivot",
            "RandomOps.ParametersAtTheirEnds",
            "Scans.MayOverlap",
            "SparseVectors.OutMayOverlap",
        )
    ),
}
SKELETONS = (
    *("map", "transpose", "reduce", "write", "draw", "sample"),
    *("scan", "compact", "move_by_index", "accumulate_by_index", "check_indices"),
    *("edit_matrix", "find_in_matrix", "survey_matrix", "classify_matrix"),
    *("count_pivots_from_zero", "trace_swaps", "copy_rows", "list_items"),
    *("fused_map", "fused_reduce", "code_gradient", "put_by_index", "scatter_add"),
    *("sort_tiles", "merge_runs", "search_sorted"),
    *("normalise_rows", "finish_linear", "weigh_keys", "finish_attention"),
)
# Tests make calls fail on purpose, and a read of one element brings over bytes beside it that nothing wrote.
# The hazards in NVIDIA's own kernels aren't opx's; but initcheck has to see what those write.
OWN_KERNELS = ("--kernel-name", "kns=opx_")
SANITIZERS = {
    "memcheck": ("--report-api-errors", "no"),
    "racecheck": OWN_KERNELS,
    "synccheck": OWN_KERNELS,
    "initcheck": ("--check-api-memory-access", "no"),
}

PASSED, FAILED, CUT_OFF, SKIPPED, INCOMPLETE = "passed", "FAILED", "CUT OFF", "SKIPPED", "INCOMPLETE"


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: str
    text: str
    details: Sequence[str] = ()


def outcome_of(name: str, tally: Tally) -> Outcome:
    counts = ", ".join(f"{len(tests)} {verdict}" for verdict, tests in vars(tally).items() if tests)
    details = [f"failed: {test}" for test in tally.failed] or [f"left: {test}" for test in tally.unfinished]
    verdict = FAILED if tally.failed else CUT_OFF if tally.unfinished else PASSED if tally.passed else SKIPPED
    return Outcome(name, verdict, counts or "the filter matches no test", details)


class Stages:
    def __init__(self, machine: Machine, options: argparse.Namespace) -> None:
        self._machine = machine
        self._options = options
        self._test_programs = sorted(machine.programs.glob("opx_*_tests"))

    def load(self, deadline: float, log: Log) -> list[Outcome]:
        """Checks that the programs load from the bundle alone, which needs no GPU."""
        faults = []
        programs = sorted(self._machine.programs.iterdir())
        for program in programs:
            ended = self._machine.run(["ldd", "-r", program], deadline, log)
            if ended.status != 0:
                faults.append(f"ldd {ended.how} for {program.name}")
            faults += re.findall(r".*(?:not found|undefined symbol).*", ended.output)
            faults += [
                f"{program.name} loads {path}, from outside the bundle"
                for name, path in loaded_libraries(ended.output).items()
                if path and self._machine.folder not in path.parents
                if not GLIBC.match(name) and name not in COMPILER_RUNTIME
            ]
        if faults:
            return [Outcome("load", FAILED, "the programs don't load from the bundle alone", faults)]
        count = sum(len(list_tests(self._machine, each, GPU_TESTS, deadline)) for each in self._test_programs)
        text = f"{len(programs)} programs load from the bundle alone, and list {count} GPU tests"
        return [Outcome("load", PASSED if count else FAILED, text)]

    def tests(self, deadline: float, log: Log) -> list[Outcome]:
        together: list[Batch] = []
        alone: list[Batch] = []
        for program in self._test_programs:
            tests = list_tests(self._machine, program, self._options.tests, deadline)
            together += batches(program, [test for test in tests if not LONE_TESTS.search(test)], size=6)
            alone += batches(program, [test for test in tests if LONE_TESTS.search(test)], size=6)
        shared_deadline = deadline - LONE_SECONDS if alone else deadline
        with ThreadPoolExecutor(self._options.jobs) as pool:
            tallies = list(
                pool.map(lambda each: run_batch(self._machine, each, shared_deadline, log), together)
            )
        tallies += [run_batch(self._machine, each, deadline, log) for each in alone]
        return [outcome_of("tests", total(tallies))]

    def sanitizers(self, deadline: float, log: Log) -> list[Outcome]:
        sanitizer = find_sanitizer()
        if not sanitizer:
            text = "compute-sanitizer isn't on the PATH, in CUDA_HOME, in /usr/local/cuda or in a wheel"
            return [Outcome("sanitizers", SKIPPED, text)]
        programs = {self._machine.programs / name: pattern for name, pattern in SANITIZED_TESTS.items()}
        work = [
            Batch(each, list_tests(self._machine, each, pattern, deadline))
            for each, pattern in programs.items()
        ]
        if empty := [batch.program.name for batch in work if not batch.tests]:
            return [Outcome("sanitizers", FAILED, f"SANITIZED_TESTS names no test of {', '.join(empty)}")]

        # The cache is emptied, so that afterwards it holds only the kernels that were checked.
        shutil.rmtree(self._machine.kernel_cache, ignore_errors=True)
        with ThreadPoolExecutor(len(SANITIZERS) * len(work)) as pool:
            checks = {}
            for tool, options in SANITIZERS.items():
                checker = [sanitizer, "--tool", tool, "--error-exitcode", "99", *options]
                checks[tool] = [
                    pool.submit(run_batch, self._machine, each, deadline, log, checker) for each in work
                ]
            outcomes = [
                outcome_of(tool, total(each.result() for each in runs)) for tool, runs in checks.items()
            ]

        kernels = b"".join(file.read_bytes() for file in self._machine.kernel_cache.rglob("*.kernel"))
        if missed := [name for name in SKELETONS if f"opx_{name}".encode() not in kernels]:
            return [
                *outcomes,
                Outcome("skeletons", INCOMPLETE, f"no sanitized test reached {', '.join(missed)}"),
            ]
        return [*outcomes, Outcome("skeletons", PASSED, f"the sanitized tests reached all {len(SKELETONS)}")]

    def benchmarks(self, deadline: float, log: Log) -> list[Outcome]:
        results = self._options.results
        command: list[str | Path] = [sys.executable, BUNDLE / "benchmarks" / "benchmark.py", "--out", results]
        command += ["--library", self._machine.programs / "libopx_gpu_bench.so", *self._options.benchmarks]
        ended = self._machine.run(command, deadline, log)
        if not (results / "benchmarks.json").exists():
            verdict = CUT_OFF if ended.status is None else FAILED
            return [Outcome("benchmarks", verdict, "no row was measured", ended.output.splitlines()[-3:])]
        found = json.loads((results / "benchmarks.json").read_text())
        missed = [f"missed: {r['name']}, {r['ratio']:.3f}" for r in found["rows"] if r["result"] == "missed"]
        verdict = {None: CUT_OFF, 0: PASSED, 3: INCOMPLETE}.get(ended.status, FAILED)
        return [Outcome("benchmarks", verdict, f"rows: {found['tally']}", [*found["faults"], *missed])]


class Summary:
    MOST_DETAILS = 20

    def __init__(self, path: Path) -> None:
        self.passed = True
        self._path = path
        self._start = time.monotonic()

    def say(self, line: str) -> None:
        print(line, flush=True)
        with self._path.open("a", encoding="utf-8") as file:
            print(line, file=file)

    def add(self, outcome: Outcome) -> None:
        self.passed &= outcome.verdict == PASSED
        seconds = time.monotonic() - self._start
        self.say(f"{seconds:3.0f} s  {outcome.name:<10}  {outcome.verdict:<10}  {outcome.text}")
        for detail in outcome.details[: self.MOST_DETAILS]:
            self.say(f"         {detail}")
        if len(outcome.details) > self.MOST_DETAILS:
            self.say(f"         and {len(outcome.details) - self.MOST_DETAILS} more")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=BUNDLE / "results", help="default: results/")
    parser.add_argument("--only", choices=list(DEADLINES)[1:], help="one stage, with all the time")
    parser.add_argument("--tests", default=GPU_TESTS, help="GoogleTest's filter (default: %(default)s)")
    parser.add_argument("--jobs", type=int, help="test programs at once (default: the cores, up to 16)")
    parser.add_argument("--benchmarks", type=shlex.split, default=[], help="benchmark.py's arguments, quoted")
    options = parser.parse_args()
    options.results = options.results.resolve()
    options.jobs = max(1, options.jobs or min(16, len(os.sched_getaffinity(0))))
    return options


def run_stages(machine: Machine, options: argparse.Namespace, start: float) -> int:
    summary = Summary(options.results / "summary.txt")
    stages = Stages(machine, options)

    def run_stage(name: str, seconds: int) -> None:
        stage: Callable[[float, Log], list[Outcome]] = getattr(stages, name)
        outcomes = [Outcome(name, SKIPPED, "the run was interrupted, or is out of time")]
        try:
            if machine.has_time(start + seconds):
                outcomes = stage(start + seconds, Log(options.results / f"{name}.log"))
        except Exception as error:
            outcomes = [Outcome(name, FAILED, f"{type(error).__name__}: {error}")]
        for outcome in outcomes:
            summary.add(outcome)

    summary.say(f"opx's GPU bundle, of revision {(BUNDLE / 'revision.txt').read_text().strip()}")
    run_stage("load", DEADLINES["load"])
    loaded = summary.passed
    probe = machine.run([machine.programs / "opx_gpu_probe"], time.monotonic() + 30)
    headings: dict[int | None, str] = {0: "Found", NO_GPU: "Found no GPU:"}
    summary.say(f"{headings.get(probe.status, f'The search for a GPU {probe.how}:')} {probe.output.strip()}")
    for name in [options.only] if options.only else list(DEADLINES)[1:]:
        if probe.status == 0:
            run_stage(name, max(DEADLINES.values()) if options.only else DEADLINES[name])
        else:
            summary.add(Outcome(name, SKIPPED, "it needs a GPU"))

    passed = (
        f"The {options.only} passed, and no other stage was run" if options.only else "Every stage passed"
    )
    summary.say(f"{passed if summary.passed else 'Not every stage passed'}. See {options.results}.")
    return 0 if summary.passed else NO_GPU if loaded and probe.status == NO_GPU else 1


def main() -> int:
    start = time.monotonic()
    options = parse_options()
    options.results.mkdir(parents=True, exist_ok=True)
    for stale in ("summary.txt", "benchmarks.md", "benchmarks.json", *(f"{name}.log" for name in DEADLINES)):
        (options.results / stale).unlink(missing_ok=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Some tests abort on purpose.
    with tempfile.TemporaryDirectory(prefix="opx-bundle-") as scratch:
        machine = Machine(BUNDLE / "programs.tar.gz", Path(scratch).resolve())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(machine, "interrupted", True))
        return run_stages(machine, options, start)


if __name__ == "__main__":
    sys.exit(main())
