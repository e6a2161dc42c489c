"""Lists where opx is slowest beside NumPy, on one thread, over the op table, dtypes, layouts and sizes."""

import argparse
import ctypes
import json
import math
import re
import statistics
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import repeat, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cases import DTYPES, Array, Case, Values, cases

TARGET = 0.7
TURN_NS = 200_000
NAMES = {dtype: name for name, dtype in DTYPES.items()}
# Results are compared up to this size. Past it, that would take longer than the timing.
COMPARED = 4096


class Timing(NamedTuple):
    speed: float  # NumPy's time over opx's.
    op: str
    dtype: str
    layout: str
    size: int
    opx_ns: float


def described(array: Array) -> dict[str, Any]:
    strides = [stride // array.itemsize for stride in array.strides]
    return {
        "address": array.ctypes.data,
        "dtype": NAMES[array.dtype],
        "shape": array.shape,
        "strides": strides,
    }


class Opx:
    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path))
        self.library.opx_sweep_ops.restype = self.library.opx_sweep_load.restype = ctypes.c_char_p
        self.library.opx_sweep_time.restype = ctypes.c_int64
        self.library.opx_sweep_time.argtypes = [ctypes.c_int64]
        self.ops: dict[str, list[str]] = json.loads(self.library.opx_sweep_ops())

    def load(self, op: str, case: Case, **more: Array) -> bytes | None:
        request = {"op": op, "operands": case.operands, "options": case.options, **more}
        problem: bytes | None = self.library.opx_sweep_load(json.dumps(request, default=described).encode())
        return problem


def numpy_timer(call: Callable[[], Any]) -> Callable[[int], int]:
    def time_calls(count: int) -> int:
        calls = starmap(call, repeat((), count))
        start = time.perf_counter_ns()
        deque(calls, maxlen=0)
        return time.perf_counter_ns() - start

    return time_calls


def means_the_same(opx: Opx, op: str, case: Case) -> bool:
    """Returns False if the dtypes differ, as for the quotient of integers. Different values raise."""
    expected = np.array(case.in_numpy())
    actual = np.zeros_like(expected)
    if opx.load(op, case, result=actual) is not None:
        return False
    # NumPy adds up f16 in f16.
    if case.operands[-1].dtype != np.float16:
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-6, err_msg=f"{op}, {case.layout}")
    return True


def race(timers: list[Callable[[int], int]]) -> tuple[float, float]:
    """Returns the second's time over the first's, and the first's time. Only a close case is repeated."""
    once = [timer(1) for timer in timers]
    counts = [max(TURN_NS // max(ns, 1), 1) for ns in once]
    rounds: list[list[float]] = [[*once]] if min(once) > TURN_NS else []
    while not rounds or (len(rounds) < 5 and rounds[-1][1] < 1.2 * rounds[-1][0]):
        rounds.append([timer(count) / count for timer, count in zip(timers, counts, strict=True)])
    return statistics.median(theirs / ours for ours, theirs in rounds), min(ours for ours, _ in rounds)


def sweep(opx: Opx, ops: list[str], dtype: str, sizes: list[int]) -> Iterator[Timing]:
    small = Values(DTYPES[dtype], COMPARED)
    shared = {
        (op, case.layout)
        for op in ops
        if dtype in opx.ops[op]
        for case in cases(op, small)
        if means_the_same(opx, op, case)
    }
    for size in sizes:
        values = Values(DTYPES[dtype], size)
        for op in sorted({op for op, _ in shared}):
            for case in cases(op, values):
                if (op, case.layout) not in shared:
                    continue
                if problem := opx.load(op, case):
                    raise RuntimeError(problem.decode())
                speed, opx_ns = race([opx.library.opx_sweep_time, numpy_timer(case.in_numpy)])
                yield Timing(speed, op, dtype, case.layout, size, opx_ns)


def report(timings: list[Timing], ops: list[str], rows: int) -> None:
    print(f"NumPy {np.__version__}. A speed is NumPy's time over opx's, which is called by name.\n")
    print(f"| size | cases | geometric mean | under {TARGET} | worst |\n|---|---|---|---|---|")
    for size in sorted({timing.size for timing in timings}):
        speeds = [timing.speed for timing in timings if timing.size == size]
        mean, under = statistics.geometric_mean(speeds), sum(speed < TARGET for speed in speeds)
        print(f"| {size} | {len(speeds)} | {mean:.2f} | {under} | {min(speeds):.2f} |")

    slow = defaultdict(list)
    for timing in sorted(timings):
        if timing.speed < TARGET:
            slow[timing.op].append(timing)
    print(f"\n| op | cases under {TARGET} | the worst | speed | opx's time |\n|---|---|---|---|---|")
    for op, (worst, *others) in list(slow.items())[:rows]:
        case = f"{worst.dtype}, {worst.layout}, {worst.size}"
        print(f"| {op} | {1 + len(others)} | {case} | {worst.speed:.2g} | {worst.opx_ns / 1000:.3g} µs |")
    compared = {timing.op for timing in timings}
    left_out = ", ".join(sorted(set(ops) - compared)) or "none"
    print(f"\n{len(compared)} ops were compared. These weren't: {left_out}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev sweep", description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the ops")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[16, 2**12, 2**18, 2**24], help="even squares"
    )
    parser.add_argument("--rows", type=int, default=30, help="how many ops to list")
    parser.add_argument("--out", type=Path, help="also write every case to this JSON file")
    arguments = parser.parse_args()
    if any(size < 4 or size % 4 or math.isqrt(size) ** 2 != size for size in arguments.sizes):
        parser.error("each size must be the square of an even number")

    warnings.simplefilter("ignore")
    opx = Opx(arguments.library)
    ops = [op for op in opx.ops if re.search(arguments.filter, op)]
    timings = [timing for dtype in arguments.dtypes for timing in sweep(opx, ops, dtype, arguments.sizes)]
    report(timings, ops, arguments.rows)
    if arguments.out:
        arguments.out.write_text(json.dumps([timing._asdict() for timing in timings]))


if __name__ == "__main__":
    main()
