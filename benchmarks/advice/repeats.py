"""Runs a program several times beside busy processes, and shows how far its reports agree.

usage: repeats.py [--runs 10] [--busy 2] [--slower COMMAND] OPX PROGRAM [ARGUMENT...], where OPX is the opx
command. COMMAND is a slower version of the program, which `opx diff` should catch.
"""

import argparse
import itertools
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Run:
    wall_ns: float
    # The time of which a finding's loss is a share.
    working_ns: float
    losses: dict[str, float]


def read_run(report: Path) -> Run:
    profile = json.loads(report.read_text())
    elements = [row for row in profile["element_access"] if not row["in_sites"]]
    losses: dict[str, float] = {}
    for row in profile["sites"] + profile["rewrites"] + elements:
        line = f"{Path(row['file']).name}:{row['line']}"
        losses[line] = losses.get(line, 0) + row.get("lost_ns", 0)
    working_ns = sum(row["ns"] - row.get("fault_ns", 0) for row in profile["ops"] + elements)
    return Run(profile["wall_ns"], working_ns, losses)


def write_reports(jobs: Iterable[tuple[list[str], Path]], busy: int) -> None:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
    try:
        for program, report in jobs:
            variables = {**os.environ, "OPX_MODE": "operations", "OPX_REPORT": str(report)}
            subprocess.run(program, env=variables, stdout=subprocess.DEVNULL, check=True)
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def regressions(opx: str, pairs: Iterable[tuple[Path, ...]]) -> list[bool]:
    statuses = [
        subprocess.run([opx, "diff", *pair], stdout=subprocess.DEVNULL, check=False).returncode
        for pair in pairs
    ]
    if not set(statuses) <= {0, 1}:
        sys.exit("repeats.py: opx diff failed.")
    return [status == 1 for status in statuses]


def show_losses(runs: list[Run]) -> float:
    """Prints each line's losses, and returns their widest range, in percent of the calls' working time."""
    wall_ns = statistics.median(run.wall_ns for run in runs)
    working_ns = statistics.median(run.working_ns for run in runs)
    print(f"The median run took {wall_ns / 1e6:.1f} ms, and its calls worked for {working_ns / 1e6:.1f} ms.")
    widest = 0.0
    for line in sorted({line for run in runs for line, ns in run.losses.items() if ns > 0}):
        losses = [run.losses.get(line, 0) for run in runs]
        shares = [100 * ns / run.working_ns for ns, run in zip(losses, runs, strict=True)]
        range_ns = max(losses) - min(losses)
        widest = max(widest, 100 * range_ns / working_ns)
        print(
            f"{line} lost {min(losses) / 1e6:.1f} to {max(losses) / 1e6:.1f} ms, a range of"
            f" {100 * range_ns / wall_ns:.1f}% of the run and {100 * range_ns / working_ns:.1f}% of the work."
            f" The reports give it as {min(shares):.1f}% to {max(shares):.1f}%."
        )
    return widest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--busy", type=int, default=2)
    parser.add_argument("--slower", type=shlex.split)
    parser.add_argument("opx")
    parser.add_argument("program", nargs=argparse.REMAINDER)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        reports = [Path(folder, f"{run}.json") for run in range(asked.runs)]
        slower = [Path(folder, f"slower{run}.json") for run in range(asked.runs // 2 if asked.slower else 0)]
        jobs = [(asked.program, report) for report in reports]
        for run, report in enumerate(slower):
            jobs.insert(3 * run + 1, (asked.slower, report))
        write_reports(jobs, asked.busy)
        widest = show_losses([read_run(report) for report in reports])
        alarms = regressions(asked.opx, itertools.permutations(reports, 2))
        print(f"opx diff passed {alarms.count(False)} of {len(alarms)} pairs.")
        caught = regressions(asked.opx, itertools.product(reports, slower))
        if slower:
            before, after = (
                statistics.median(read_run(r).working_ns for r in rs) for rs in (reports, slower)
            )
            print(f"The slower version worked {after / before:.2f} times as long.")
            print(f"opx diff caught it in {sum(caught)} of {len(caught)} pairs.")
    return 0 if widest <= 1 and sum(alarms) <= 0.05 * len(alarms) and sum(caught) >= 0.95 * len(caught) else 1


if __name__ == "__main__":
    sys.exit(main())
