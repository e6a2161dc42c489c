"""opx, the peers, the copy and the bare library calls, behind one interface."""

import ctypes
from collections import deque
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int64, c_void_p
from dataclasses import dataclass
from functools import partial
from itertools import repeat, starmap
from pathlib import Path
from types import ModuleType
from typing import Any

import encoder
from nvidia_calls import (
    CUBLAS_FILL_MODE_LOWER,
    CUBLAS_FILL_MODE_UPPER,
    TYPE_CODES,
    BarePotrf,
    BareSyrk,
    Card,
    DeviceArray,
)
from problems import CUPY, PYTORCH
from workbench import Task


@dataclass(frozen=True)
class Contender:
    idiom: str
    stream: int
    # Queues the given number of calls on the stream.
    queue: Callable[[int], object]
    # Ensures that the last call's result is in `out` once the stream is done.
    finish: Callable[[], object] = lambda: None


def repeated(call: Callable[[], object], last: deque[object] | None = None) -> Callable[[int], None]:
    """The loop runs in C. `last` keeps its last result."""
    drain = (deque[object](maxlen=0) if last is None else last).extend
    return lambda calls: drain(starmap(call, repeat((), calls)))


class Opx:
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))
        for name in ("start", "load", "add_weight", "load_encoder", "queue", "finish"):
            getattr(self._library, f"opx_bench_{name}").restype = c_char_p
        self._stream = 0

    def _call(self, name: str, *arguments: object) -> None:
        if error := getattr(self._library, f"opx_bench_{name}")(*arguments):
            raise RuntimeError(error.decode())

    def start(self) -> tuple[str, Card]:
        """Returns opx's description of the card, and the card."""
        description, stream = c_char_p(), c_void_p()
        self._call("start", byref(description), byref(stream))
        self._stream = stream.value or 0
        return (description.value or b"").decode(), Card(self._stream)

    def contender(self, task: Task, mode: str) -> Contender:
        """Loads the task, which invalidates the contenders of any earlier one."""
        if task.weights:
            for name, weight in task.weights.items():
                shape = (c_int64 * len(weight.shape))(*weight.shape)
                self._call("add_weight", name.encode(), weight.pointer, shape, c_int64(len(shape)))
            sizes = map(c_int64, (*task.x.shape, task.out.shape[1]))
            self._call("load_encoder", *sizes, task.x.pointer, task.out.pointer)
        else:
            dtype = task.problem.dtype
            names = (task.problem.name.removesuffix(f"_{dtype}").encode(), dtype.encode())
            operands = (task.x.pointer, task.y.pointer, task.out.pointer)
            self._call("load", *names, c_int64(task.x.shape[0]), *operands)
        return Contender(
            mode,
            self._stream,
            lambda calls: self._call("queue", mode.encode(), c_int64(calls)),
            partial(self._call, "finish"),
        )


@dataclass(frozen=True)
class Peer:
    module: ModuleType
    borrow: Callable[[DeviceArray], Any]
    stream: int
    # Settings that last only as long as these objects do.
    kept: tuple[object, ...]

    def contender(self, task: Task, idiom: str) -> Contender:
        x, y, out = map(self.borrow, (task.x, task.y, task.out))
        names = {"xp": self.module, "x": x, "y": y, "out": out}
        if task.weights:
            weights = {name: self.borrow(weight) for name, weight in task.weights.items()}
            names["encoder"] = encoder.in_pytorch(self.module, weights)
        call = eval(f"lambda: {idiom}", names)
        last = deque[object](maxlen=1)

        def finish() -> None:
            if (result := last.pop()) is not out:
                out[...] = result

        return Contender(idiom, self.stream, repeated(call, last), finish)


# Each peer gets a stream of its own: work on the default one would have to be ordered against opx's.


def start_pytorch() -> Peer:
    import torch

    stream = torch.cuda.Stream()
    torch.cuda.set_stream(stream)
    inference = torch.inference_mode()  # With no autograd, a call costs the host least.
    inference.__enter__()

    def borrow(array: DeviceArray) -> object:
        tensor = torch.as_tensor(array, device="cuda")
        return tensor.view(torch.bfloat16) if array.dtype == TYPE_CODES["bf16"] else tensor

    return Peer(torch, borrow, stream.cuda_stream, (stream, inference))


def start_cupy() -> Peer:
    import cupy

    stream = cupy.cuda.Stream(non_blocking=True)
    stream.use()
    return Peer(cupy, cupy.asarray, stream.ptr, (stream,))


PEERS = {PYTORCH: start_pytorch, CUPY: start_cupy}


def copy_contender(card: Card, task: Task) -> Contender:
    copy = partial(card.queue_copy, task.out.address, task.x, card.stream)
    return Contender("cuMemcpyDtoDAsync", card.stream, repeated(copy))


def bare_contender(card: Card, task: Task) -> Contender:
    if task.problem.kind == "syrk":
        return Contender("cublasSsyrk", card.stream, repeated(BareSyrk(card, task.x, task.out)))
    # To cuSOLVER, the lower triangle in C order is the upper one.
    fill_mode = CUBLAS_FILL_MODE_LOWER if task.problem.name == "potrf_f" else CUBLAS_FILL_MODE_UPPER
    return Contender("cusolverDnXpotrf", card.stream, repeated(BarePotrf(card, task.out, fill_mode)))
