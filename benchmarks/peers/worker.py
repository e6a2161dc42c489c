"""A Python peer's side of the benchmarks: worker.py LIBRARY FOLDER.

peer.cpp sends the requests, one a line:

version       answers with the library's version
load JOB      takes x.npy, y.npy if it is there, and out.npy from the folder, and picks the fastest idiom
time CALLS    answers with the nanoseconds that so many calls took
result        answers with the path of a file that holds the result

The worker runs in that folder, where a program's model is linked as `model` or `onnx_model`.
"""

import importlib
import os
import sys
import time
from collections import deque
from itertools import repeat, starmap
from pathlib import Path
from typing import Any

import numpy as np
from aligned import aligned_copy
from numpy.typing import NDArray

IDIOMS = {"NumPy": "numpy_idioms", "PyTorch": "torch_idioms", "ONNX Runtime": "onnx_idioms"}

# A function and its arguments by position, which NumPy parses fastest. It gives the result.
Call = tuple[Any, ...]


def load_operands() -> list[NDArray[Any]]:
    """A job that has no y gets `out` in its place."""
    paths = filter(Path.exists, map(Path, ("x.npy", "y.npy", "out.npy")))
    arrays = {path.stem: aligned_copy(np.load(path, mmap_mode="r")) for path in paths}
    return [arrays["x"], arrays.get("y", arrays["out"]), arrays["out"]]


def time_calls(call: Call, count: int) -> int:
    # The loop runs in C, so no bytecode is timed.
    calls = starmap(call[0], repeat(call[1:], count))
    drain = deque[object](maxlen=0).extend
    if count > 1:
        call[0](*call[1:])  # The process was stopped, so its threads have to wake.
    start = time.perf_counter_ns()
    drain(calls)
    return time.perf_counter_ns() - start


def fastest(idioms: list[Call]) -> Call:
    """Each idiom gets two tries, of which the first may set much up. Those near the best get two more."""
    best = dict.fromkeys(range(len(idioms)), sys.maxsize)
    for done in range(4):
        if done >= 2:
            best = {i: ns for i, ns in best.items() if ns <= 1.5 * min(best.values()) + 100_000}
        if len(best) > 1:
            best = {i: min(ns, time_calls(idioms[i], 1)) for i, ns in best.items()}
    return idioms[min(best, key=best.__getitem__)]


def main() -> None:
    library = importlib.import_module(IDIOMS[sys.argv[1]])
    os.chdir(sys.argv[2])
    call: Call | None = None
    operands: list[NDArray[Any]] = []
    for request in sys.stdin:
        match request.split():
            case ["version"]:
                answer = library.VERSION
            case ["load", job]:
                operands = load_operands()
                call = fastest(library.idioms(job.removeprefix("plain_"), *operands))
                answer = "loaded"
            case ["time", count] if call:
                answer = time_calls(call, int(count))
            case ["result"] if call:
                # A job may add to `out`, so it starts from the value that race.cpp gives opx's.
                operands[2].fill(-7)
                answer = Path("result.npy").resolve()
                np.save(answer, np.asarray(call[0](*call[1:])))
            case _:
                sys.exit(f"worker.py: can't answer {request!r}")
        print(answer, flush=True)


if __name__ == "__main__":
    main()
