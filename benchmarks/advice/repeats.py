"""Runs a program several times beside busy processes, and shows how far its reports agree.

usage: repeats.py [--runs 10] [--busy 2] OPX PROGRAM [ARGUMENT...], where OPX is the opx command.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def losses_in(report: Path) -> tuple[float, dict[str, float]]:
    """Returns the run's recorded time, and what each line loses."""
    profile = json.loads(report.read_text())
    losses: dict[str, float] = {}
    for row in profile["sites"] + profile["rewrites"]:
        line = f"{Path(row['file']).name}:{row['line']}"
        losses[line] = losses.get(line, 0) + row["lost_ns"]
    return sum(op["ns"] for op in profile["ops"]), losses


def write_reports(program: list[str], reports: list[Path], busy: int) -> None:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
    try:
        for report in reports:
            variables = {**os.environ, "OPX_MODE": "operations", "OPX_REPORT": str(report)}
            subprocess.run(program, env=variables, stdout=subprocess.DEVNULL, check=True)
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--busy", type=int, default=2)
    parser.add_argument("opx")
    parser.add_argument("program", nargs=argparse.REMAINDER)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        reports = [Path(folder, f"{run}.json") for run in range(asked.runs)]
        write_reports(asked.program, reports, asked.busy)
        runs = [losses_in(report) for report in reports]
        passes = [
            subprocess.run([asked.opx, "diff", *pair], stdout=subprocess.DEVNULL, check=False).returncode == 0
            for pair in itertools.permutations(reports, 2)
        ]
    run_ns = statistics.median(ns for ns, _ in runs)
    print(f"The median run took {run_ns / 1e6:.1f} ms. opx diff passed {sum(passes)} of {len(passes)} pairs.")
    widest = 0.0
    for line in sorted({line for _, losses in runs for line, ns in losses.items() if ns > 0}):
        shares = [100 * losses.get(line, 0) / run_ns for _, losses in runs]
        widest = max(widest, max(shares) - min(shares))
        print(f"{line} lost {min(shares):.2f}% to {max(shares):.2f}% of it.")
    return 0 if widest <= 1 and sum(passes) >= 0.95 * len(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
