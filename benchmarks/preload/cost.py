"""Prints the time that `opx run` adds to a tiny BLAS call. Usage: cost.py OPX CALLS_PROGRAM [MODE]

A plain process and one under `opx run` take turns on one core, and each figure is the median of their
differences in CPU time. A process's addresses shift its speed, so several pairs of processes are used.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, cast

NATIVE_CASES = ["cblas_ddot", "cblas_ddot of 64 sizes", "cblas_dgemm", "LAPACKE_dpotrf"]
PYTHON_CASES = ["NumPy's dot", "NumPy's matmul", "NumPy's dot, 8 frames inside a package"]
PAIRS = 7
ROUNDS = 40
CALLS = 1000
LOOP = "def run(call, x, calls):\n    for _ in range(calls):\n        call(x)"


def nested_in_package(frames: int) -> Callable[..., None]:
    """Returns LOOP under further frames. The preload knows a package's code by the name of its file."""
    inner = nested_in_package(frames - 1) if frames > 1 else None
    names: dict[str, Any] = {"inner": inner}
    code = "def run(*arguments): inner(*arguments)" if inner else LOOP
    exec(compile(code, f"/site-packages/module{frames}.py", "exec"), names)
    return cast(Callable[..., None], names["run"])


def serve_python_cases() -> None:
    import numpy as np

    def repeat(call: Callable[[Any], object], x: object) -> None:
        for _ in range(CALLS):
            call(x)

    in_package = nested_in_package(8)
    vector, a, b = np.ones(8), np.ones((4, 4)), np.ones((4, 4))
    loops: list[Callable[[], None]] = [
        lambda: repeat(vector.dot, vector),
        lambda: repeat(a.__matmul__, b),
        lambda: in_package(vector.dot, vector, CALLS),
    ]
    for name in sys.stdin:
        loop = loops[PYTHON_CASES.index(name.strip())]
        start = time.thread_time_ns()
        loop()
        print((time.thread_time_ns() - start) / CALLS, flush=True)


def start(command: list[str]) -> "subprocess.Popen[str]":
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)


def nanoseconds(process: "subprocess.Popen[str]", case: str) -> float:
    assert process.stdin is not None and process.stdout is not None
    print(case, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(opx_run: list[str], program: list[str], cases: list[str]) -> None:
    times: dict[str, list[tuple[float, float]]] = {case: [] for case in cases}
    for _ in range(PAIRS):
        with start(program) as plain, start([*opx_run, *program]) as wrapped:
            # The preload saves its counts far more often in a process's first 0.2 s.
            nanoseconds(wrapped, cases[0])
            time.sleep(0.2)
            for case in cases * ROUNDS:
                times[case].append((nanoseconds(plain, case), nanoseconds(wrapped, case)))
    for case, pairs in times.items():
        alone = statistics.median(before for before, _ in pairs)
        low, added, high = statistics.quantiles(after - before for before, after in pairs)
        print(f"| {case} | {alone:.0f} | {added:.0f} ({low:.0f} to {high:.0f}) |", flush=True)


def main(opx: str, calls_program: str, mode: str = "all") -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    opx_run = [opx, "run", "--mode", mode, "--"]
    print("| call | alone, in ns | added, with quartiles |\n|---|---|---|")
    compare(opx_run, [calls_program], NATIVE_CASES)
    compare(opx_run, [sys.executable, __file__, "--serve"], PYTHON_CASES)


if __name__ == "__main__":
    serve_python_cases() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:])
