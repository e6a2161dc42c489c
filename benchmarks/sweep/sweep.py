"""Lists where opx is slowest beside the fastest of NumPy, PyTorch and Eigen, with its diagnostics off.

All contenders run in one process, on the same memory. opx and Eigen are called from a C++ loop, and NumPy and
PyTorch from Python. opx writes into an `out` if the op takes one, and a peer does whichever is faster. Eigen
has the common ops in f32 and f64, with run-time sizes except in batches of order 3 and 4. A case that no peer
has in the same dtypes is left out, and a result that differs from opx's fails the run. A slow case is
measured again at the end, and that figure stands. cases.py lists the cases.
"""

import argparse
import ctypes
import json
import os
import re
import statistics
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from cases import LEAST_SIZE, all_cases, sample

Timing = dict[str, Any]

MEAN_TARGET = 1.3
WORST_TARGET = 0.8
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def run_cases(arguments: argparse.Namespace, threads: int) -> tuple[str, list[Timing]]:
    """This needs a new process, since the libraries read their settings when they are loaded."""
    if threads == 1:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    # Idle threads spin for under a millisecond, so that one library's don't slow the next one's turn.
    os.environ.update(OMP_NUM_THREADS=str(threads), GOMP_SPINCOUNT="15000", OPENBLAS_THREAD_TIMEOUT="20")
    # Freed memory is kept, as in opx's pool, or the peers would spend most of their time on page faults.
    for option, value in (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1):
        ctypes.CDLL(None).mallopt(option, value)
    library = ctypes.CDLL(str(arguments.library.resolve()))
    # Some machines set these two for an old OpenBLAS, and they slow the one in NumPy's wheel.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    from measure import Sweeper

    warnings.simplefilter("ignore")
    sweeper = Sweeper(library, threads)
    wanted = [case for case in all_cases(sweeper.ops) if re.search(arguments.filter, f"{case.kind}/{case}")]
    chosen = sample(wanted, arguments.cases or len(wanted), arguments.seed)
    # Cases of one dtype share their operands' memory.
    chosen.sort(key=lambda case: case.dtype)
    timings = {case: timing for case in chosen if (timing := sweeper.measure(case))}
    # A case takes only milliseconds, and so may fall wholly into a spell when the machine is busy.
    for case, timing in timings.items():
        if timing["speed"] < WORST_TARGET and case.size() >= LEAST_SIZE:
            timing |= sweeper.measure(case, with_errors=True) or {}
    drawn = f"{len(chosen)} of {len(wanted)} cases were drawn, with the seed {arguments.seed}."
    return f"{sweeper.setting}\n{drawn}", list(timings.values())


def speeds_by_kind(timings: list[Timing]) -> dict[str, list[float]]:
    kinds: dict[str, list[float]] = {}
    for timing in sorted(timings, key=lambda timing: timing["kind"]):
        kinds.setdefault(timing["kind"], []).append(timing["speed"])
    return kinds


def count_slow(speeds: list[float]) -> int:
    return sum(speed < WORST_TARGET for speed in speeds)


def print_summary(timings: list[Timing]) -> None:
    kinds = speeds_by_kind([timing for timing in timings if timing["size"] >= LEAST_SIZE])
    small = [timing["speed"] for timing in timings if timing["size"] < LEAST_SIZE]
    print(f"| kind | cases | geometric mean | under {WORST_TARGET} | worst |\n|---|---|---|---|---|")
    for kind, speeds in (kinds | {f"under {LEAST_SIZE:,} elements, with no target": small}).items():
        if speeds:
            mean = statistics.geometric_mean(speeds)
            print(f"| {kind} | {len(speeds)} | {mean:.2f} | {count_slow(speeds)} | {min(speeds):.2f} |")
    if not kinds:
        return
    mean = statistics.geometric_mean(map(statistics.geometric_mean, kinds.values()))
    slow, total = sum(map(count_slow, kinds.values())), sum(map(len, kinds.values()))
    verdicts = {True: "met", False: "**missed**"}
    print(f"\n| from {LEAST_SIZE:,} elements | measured | target | result |\n|---|---|---|---|")
    print(f"| geometric mean of the kinds | {mean:.2f} | ≥ {MEAN_TARGET} | {verdicts[mean >= MEAN_TARGET]} |")
    print(f"| cases under {WORST_TARGET} | {slow} of {total} | 0 | {verdicts[slow == 0]} |")


def print_slowest(timings: list[Timing], rows: int) -> None:
    slow: dict[tuple[str, str], list[Timing]] = {}
    for timing in sorted(timings, key=lambda timing: timing["speed"]):
        if timing["speed"] < WORST_TARGET and timing["size"] >= LEAST_SIZE:
            slow.setdefault((timing["kind"], timing["op"]), []).append(timing)
    if not slow:
        return
    print("\n| kind | an op's worst case | its slow cases | speed | opx's time | peer | errors: opx, peer |")
    print("|---" * 7 + "|")
    for worst, *others in list(slow.values())[:rows]:
        errors = ", ".join(f"{error:.1e}" for error in worst["errors"] or [])
        figures = f"{worst['speed']:.2f} | {worst['opx_ns'] / 1000:.4g} µs | {worst['peer']} | {errors}"
        print(f"| {worst['kind']} | {worst['case']} | {1 + len(others)} | {figures} |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev sweep", description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "filter", nargs="?", default="", help="a regular expression for KIND/CASE, as in 'tall.*syrk: f32'"
    )
    parser.add_argument("--threads", nargs="+", type=int, help="by default, one and then all")
    parser.add_argument("--cases", type=int, default=150, help="how many to draw of each kind, or 0 for all")
    parser.add_argument("--seed", type=int, default=1, help="the seed of that draw")
    parser.add_argument("--rows", type=int, default=30, help="how many slow ops to list")
    parser.add_argument("--out", type=Path, help="also write every case to this JSON file")
    arguments = parser.parse_args()
    if arguments.cases < 0 or min(arguments.threads or [1]) < 1:
        parser.error("--cases must be at least 0, and --threads at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    runs: dict[int, list[Timing]] = {}
    for threads in arguments.threads or sorted({1, len(os.sched_getaffinity(0))}):
        with ProcessPoolExecutor(1) as process:
            setting, runs[threads] = process.submit(run_cases, arguments, threads).result()
        if not runs[threads]:
            sys.exit(f"No case that a peer has too matches '{arguments.filter}'.")
        print(f"## {'One thread' if threads == 1 else f'{threads} threads'}\n\n{setting}")
        print("A speed is the fastest peer's time over opx's.\n")
        print_summary(runs[threads])
        print_slowest(runs[threads], arguments.rows)
        print(flush=True)
    if arguments.out:
        arguments.out.write_text(json.dumps(runs))
    wrong = {
        f"{each['case']} in {peer}" for run in runs.values() for each in run for peer in each["differing"]
    }
    if wrong:
        sys.exit("\n  ".join(["These results differ from opx's:", *sorted(wrong)]))


if __name__ == "__main__":
    main()
