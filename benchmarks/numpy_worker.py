"""NumPy's side of the benchmarks. numpy_worker.cpp sends the requests, one a line.

version             answers with NumPy's version
load OP EXTENT...   takes the bytes of x, then those of y
time CALLS          answers with the nanoseconds that so many calls took
result              answers with the bytes of the result
"""

import math
import sys
import time
from collections import deque
from collections.abc import Callable
from itertools import repeat, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64


class Call(NamedTuple):
    """A call with its arguments by position, which NumPy parses fastest."""

    function: Callable[..., object]
    arguments: tuple[object, ...]
    out: NDArray[Any]


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An array that starts on a cache line, as the other contenders' do."""
    length = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(length + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + length].view(dtype).reshape(shape)


def receive(shape: tuple[int, ...]) -> NDArray[Any]:
    operand = aligned(shape)
    operand[...] = np.frombuffer(sys.stdin.buffer.read(operand.nbytes), operand.dtype).reshape(shape)
    return operand


def prepare(op: str, x: NDArray[Any], y: NDArray[Any]) -> Call:
    each, total, indices = aligned(x.shape), aligned(()), aligned(x.shape[1:], np.int64)
    calls = {
        "add": Call(np.add, (x, y, each), each),
        "exp": Call(np.exp, (x, each), each),
        "sum": Call(np.add.reduce, (x, None, None, total), total),
        "var": Call(x.var, (None, None, total, 1), total),
        "add_transposed": Call(np.add, (x, y.T, each), each),
        "argmax_axis0": Call(x.argmax, (0, indices), indices),
    }
    return calls[op]


def time_calls(call: Call, count: int) -> int:
    # The loop runs in C, so no bytecode is timed.
    calls = starmap(call.function, repeat(call.arguments, count))
    drain = deque[object](maxlen=0).extend
    start = time.perf_counter_ns()
    drain(calls)
    return time.perf_counter_ns() - start


def answer(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


def main() -> None:
    call: Call | None = None
    while request := sys.stdin.buffer.readline():
        match request.decode().split():
            case ["version"]:
                answer(f"{np.__version__}\n".encode())
            case ["load", op, *extents]:
                shape = tuple(map(int, extents))
                call = prepare(op, receive(shape), receive(shape))
            case ["time", count] if call:
                answer(f"{time_calls(call, int(count))}\n".encode())
            case ["result"] if call:
                answer(call.out.tobytes())
            case _:
                sys.exit(f"numpy_worker.py: can't answer {request!r}")


if __name__ == "__main__":
    main()
