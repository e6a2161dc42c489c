"""Measures opx on the first GPU, beside a copy, PyTorch, CuPy, cuBLAS and cuSOLVER.

Ops take square matrices, of f32 unless their name says otherwise. The encoder is the example's model with
seeded random weights. PyTorch runs eagerly in inference mode, and each peer's fastest idiom counts.

All contenders run in one process, on the same device memory. Their results are first compared with NumPy's.
They then take turns of about 5 ms in shuffled order, timed by CUDA events. The `host` rows time the queueing
of a 16-element add by the host's clock. A peer that is missing, wrong, crashes or hangs loses only its own
rows, which read "not measured". On the tests' fake CUDA, a row says only that it ran and agreed.

For a dry run, lower --side and --rounds. Below a side of 1024, the encoder is tiny too.

Exit status: 0 if every row was measured, whether or not it met its target; 1 if opx failed or gave a wrong
answer; 2 for a wrong call or no GPU; 3 if a rival is missing or failed.
"""

import argparse
import json
import multiprocessing
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from contenders import PEERS
from figures import NOT_MEASURED, findings, markdown
from problems import OPX, PROBLEMS, Problem
from races import MODES, AtWork, Options, Raced, Started, run_races

# The timeout allows for a first import of PyTorch from a cold disk.
PATIENCE_SECONDS = 80


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for ops, as in sum|potrf")
    parser.add_argument("--library", type=Path, required=True, help="libopx_gpu_bench.so")
    parser.add_argument("--side", type=int, default=16384, help="of the matrices (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=40, help="at most, for an op (default: %(default)s)")
    parser.add_argument("--out", type=Path, help="a folder for benchmarks.md and benchmarks.json")
    arguments = parser.parse_args()
    if arguments.side < 2 or arguments.rounds < 1:
        parser.error("--side must be at least 2, and --rounds at least 1")
    try:
        arguments.problems = [problem for problem in PROBLEMS if re.search(arguments.filter, problem.name)]
    except re.error as error:
        parser.error(f"the filter is no regular expression: {error}")
    if not arguments.problems:
        parser.error(f"the filter matches none of {', '.join(problem.name for problem in PROBLEMS)}")
    return arguments


def messages(options: Options, problems: Sequence[str], peers: Sequence[str]) -> Iterator[object]:
    """Runs the races in a new process, and yields its messages until it ends or times out."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=run_races, args=(options, problems, peers, sender.send), daemon=True)
    worker.start()
    sender.close()
    with suppress(EOFError):
        while receiver.poll(PATIENCE_SECONDS):
            yield receiver.recv()
        worker.kill()
    worker.join()


def progress(options: Options, problems: Sequence[Problem]) -> Iterator[tuple[Started, dict[str, Raced]]]:
    """Yields the results after each op. A peer that crashes or hangs is dropped; opx loses only that op."""
    started: Started | None = None
    results: dict[str, Raced] = {}
    banned: dict[str, str] = {}
    while pending := [problem.name for problem in problems if problem.name not in results]:
        suspect, racing = OPX, False
        for message in messages(options, pending, [peer for peer in PEERS if peer not in banned]):
            if isinstance(message, AtWork):
                suspect = message.contender
                continue
            if isinstance(message, Started):
                started, racing = started or message, True
                started.faults |= banned
            elif isinstance(message, Raced):
                results[message.problem] = message
            assert started
            yield started, results
        unfinished = next((name for name in pending if name not in results), None)
        if unfinished is None:
            return
        if suspect in PEERS:
            banned[suspect] = f"it crashed or hung, and is left out from {unfinished} on"
        elif started and racing:
            results[unfinished] = Raced(unfinished, faults={suspect: "it crashed or hung"})
            yield started, results
        else:
            return


def main() -> int:
    arguments = parse_arguments()
    options = Options(arguments.library.resolve(), arguments.side, arguments.rounds)
    found: dict[str, Any] = {}
    results: dict[str, Raced] = {}
    for started, results in progress(options, arguments.problems):
        found = findings(started, arguments.problems, results, options.side)
        # The files are written after each op, so that a run that is cut off leaves its results so far.
        if arguments.out:
            arguments.out.mkdir(parents=True, exist_ok=True)
            (arguments.out / "benchmarks.json").write_text(json.dumps(found, indent=1) + "\n")
            (arguments.out / "benchmarks.md").write_text(markdown(found), encoding="utf-8")
    if not found:
        return 2
    print(markdown(found), end="")
    if len(results) < len(arguments.problems) or any(MODES.keys() & each.faults for each in results.values()):
        return 1
    return 3 if any(row["result"] == NOT_MEASURED for row in found["rows"]) else 0


if __name__ == "__main__":
    sys.exit(main())
