"""NumPy's or PyTorch's side of the benchmarks: worker.py LIBRARY FOLDER.

peer.cpp sends the requests, one a line:

version       answers with the library's version
load JOB      takes x.npy, y.npy and the form of out.npy from the folder, and picks the fastest idiom
time CALLS    answers with the nanoseconds that so many calls took
result        answers with the path of a file that holds the result
"""

import importlib
import sys
import time
from collections import deque
from itertools import repeat, starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CACHE_LINE = 64

# A function and its arguments by position, which NumPy parses fastest. It gives the result.
Call = tuple[Any, ...]


def load_aligned(path: Path) -> NDArray[Any]:
    """The array starts on a cache line, as the other contenders' do."""
    stored = np.load(path, mmap_mode="r")
    memory = np.empty(stored.nbytes + CACHE_LINE, np.uint8)
    order: Any = "C" if stored.flags.c_contiguous else "F"
    array: NDArray[Any] = np.ndarray(
        stored.shape, stored.dtype, memory, -memory.ctypes.data % CACHE_LINE, order=order
    )
    array[...] = stored
    return array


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
    if len(idioms) == 1:
        return idioms[0]
    rounds = [[time_calls(idiom, 1) for idiom in idioms] for _ in range(4)]
    return idioms[int(np.min(rounds, axis=0).argmin())]


def main() -> None:
    library = importlib.import_module({"NumPy": "numpy_idioms", "PyTorch": "torch_idioms"}[sys.argv[1]])
    folder = Path(sys.argv[2])
    call: Call | None = None
    operands: list[NDArray[Any]] = []
    for request in sys.stdin:
        match request.split():
            case ["version"]:
                answer = library.VERSION
            case ["load", job]:
                operands = [load_aligned(folder / f"{name}.npy") for name in ("x", "y", "out")]
                call = fastest(library.idioms(job, *operands))
                answer = "loaded"
            case ["time", count] if call:
                answer = time_calls(call, int(count))
            case ["result"] if call:
                # A job may add to `out`, so it starts from the value that race.cpp gives opx's.
                operands[2].fill(-7)
                answer = folder / "result.npy"
                np.save(answer, np.asarray(call[0](*call[1:])))
            case _:
                sys.exit(f"worker.py: can't answer {request!r}")
        print(answer, flush=True)


if __name__ == "__main__":
    main()
