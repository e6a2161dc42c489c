"""Checks and times one case in opx and in each peer."""

import ctypes
import json
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import repeat, starmap
from typing import Any

import numpy as np
import numpy_calls
import torch
import torch_calls
from cases import Case
from operands import CAPACITY, DTYPES, Array, aligned_empty, operands_of

NAMES = {dtype: name for name, dtype in DTYPES.items()}
# About this many evenly spaced elements of each result are compared.
COMPARED = 1009
# Two results may differ by this share of the largest element. The peers' plain f32 sums drift that far.
TOLERANCE = 1e-2
EIGEN_GIVES_F_ORDER = {("linalg.potrf", "contiguous"), ("linalg.trsm", "transposed")}


@dataclass
class Contender:
    name: str
    # This makes so many calls, and gives the nanoseconds that they took.
    time: Callable[[int], int]
    # This has the compared elements of the result.
    result: Array
    best_ns: float
    rounds: list[float] = field(default_factory=list)


def described(array: Array) -> dict[str, Any]:
    strides = [stride // array.itemsize for stride in array.strides]
    return {
        "address": array.ctypes.data,
        "dtype": NAMES[array.dtype],
        "shape": array.shape,
        "strides": strides,
    }


def compared_part(result: Array) -> Array:
    part: Array = result.flat[:: result.size // COMPARED | 1]
    return part


def error(actual: Array, expected: Array) -> float:
    """Returns the largest difference, as a share of the largest expected element."""
    if actual.shape != expected.shape:
        return np.inf
    wide = expected.astype(np.complex128)
    gaps = np.abs(actual - wide)[actual != expected]
    return float(gaps.max(initial=0) / (np.abs(wide).max() or 1))


def python_timer(call: Callable[[], Any]) -> Callable[[int], int]:
    def time_calls(count: int) -> int:
        # The loop runs in C, so no bytecode is timed.
        calls, drain = starmap(call, repeat((), count)), deque[object](maxlen=0).extend
        start = time.perf_counter_ns()
        drain(calls)
        return time.perf_counter_ns() - start

    return time_calls


def python_peers(case: Case, operands: list[Array], out: Array) -> Iterator[Contender]:
    """Yields each way that takes these dtypes and gives opx's, up to its sign."""
    for name, library in ("NumPy", numpy_calls), ("PyTorch", torch_calls):
        for call in library.calls(case.op, operands, case.axis, out):
            out.fill(0)
            start = time.perf_counter_ns()
            try:
                given = call()
            except (TypeError, RuntimeError):
                continue
            ns, result = time.perf_counter_ns() - start, np.asarray(given)
            # PyTorch's conjugate of real numbers is the operand itself.
            if np.may_share_memory(result, operands[0]):
                continue
            if result.dtype.str.replace("u", "i") == out.dtype.str.replace("u", "i"):
                yield Contender(name, python_timer(call), compared_part(result), ns)


class Sweeper:
    def __init__(self, library: ctypes.CDLL, threads: int) -> None:
        library.opx_sweep_start.restype = library.opx_sweep_load.restype = ctypes.c_char_p
        for timer in library.opx_sweep_time, library.opx_sweep_time_eigen:
            timer.restype, timer.argtypes = ctypes.c_int64, [ctypes.c_int64]
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        facts = json.loads(library.opx_sweep_start(threads))
        kernels = next(line for line in facts["info"].splitlines() if line.startswith("cpu"))
        self.setting = (
            f"opx has {kernels.split(None, 1)[1]}. The peers are NumPy {np.__version__}, PyTorch "
            f"{torch.__version__} with {torch.backends.cpu.get_cpu_capability()}, "
            "and Eigen with -march=native."
        )
        self.ops: dict[str, Any] = facts["ops"]
        self.library, self.threads = library, threads
        self.turn_ns = 200_000 if threads == 1 else 400_000
        self.memory = aligned_empty(CAPACITY, DTYPES["c128"])

    def contenders(self, case: Case, operands: list[Array]) -> list[Contender]:
        """Runs each contender once. opx comes first."""
        request = case._asdict() | {"operands": operands, "out": self.memory}
        form = json.loads(self.library.opx_sweep_load(json.dumps(request, default=described).encode()))
        if "error" in form:
            raise RuntimeError(f"{case}: {form['error']}")
        dtype, shape = DTYPES[form["dtype"]], form["shape"]
        strides = [stride * dtype.itemsize for stride in form["strides"]]
        result = compared_part(np.ndarray(shape, dtype, self.memory, 0, strides))
        found = [Contender("opx", self.library.opx_sweep_time, result, np.inf)]
        out: Array = np.ndarray(shape, dtype, self.memory)
        if form["eigen"]:
            out.fill(0)
            timer = self.library.opx_sweep_time_eigen
            ns, written = timer(1), out
            if (case.op, case.layout) in EIGEN_GIVES_F_ORDER:
                written = out.reshape(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
            found.append(Contender("Eigen", timer, compared_part(written), ns))
        return [*found, *python_peers(case, operands, out)]

    def take_turn(self, contender: Contender, rests: bool) -> None:
        if rests:
            time.sleep(1e-3)
        if self.threads > 1 and contender.best_ns < 2e6:
            contender.time(1)  # This wakes its threads.
        count = max(int(self.turn_ns / max(contender.best_ns, 1)), 1)
        contender.rounds.append(contender.time(count) / count)
        contender.best_ns = min(contender.best_ns, contender.rounds[-1])

    def race(self, opx: Contender, peers: list[Contender]) -> tuple[float, Contender]:
        """Returns the median of the fastest peer's times over opx's, and that peer."""

        def within(factor: float, slack_ns: float) -> list[Contender]:
            best = min(peer.best_ns for peer in peers)
            return [peer for peer in peers if peer.best_ns <= factor * best + slack_ns]

        def speed(peer: Contender) -> float:
            return statistics.median(a / b for a, b in zip(peer.rounds, opx.rounds, strict=True))

        # A first call may set much up, so only a way that is far behind doesn't get a second.
        peers = within(2, 1e7)
        for contender in [opx, *peers]:
            contender.best_ns = min(contender.best_ns, contender.time(1))
        peers = within(1.5, 5e4)
        # A case near the target gets more rounds, so that noise doesn't decide it.
        while (done := len(opx.rounds)) < 3 or (done < 9 and 0.6 < min(map(speed, peers)) < 1):
            # NumPy has threads of its own, which must not share the cores with OpenMP's spinning ones.
            rests = self.threads > 1 and any(peer.name == "NumPy" for peer in peers)
            for contender in [opx, *peers][:: -1 if done % 2 else 1]:
                self.take_turn(contender, rests)
            peers = within(1.3 if done else 2, 0)
        fastest = min(peers, key=speed)
        return speed(fastest), fastest

    def errors(self, case: Case, operands: list[Array], results: list[Array]) -> list[float]:
        """Returns the errors of f32 results, beside a peer's result of the same operands in f64."""
        wide = [
            operand.astype(np.float64) if operand.dtype == np.float32 else operand for operand in operands
        ]
        exact = self.contenders(case, wide)[-1].result
        return [error(result, exact) for result in results]

    def measure(self, case: Case, with_errors: bool = False) -> dict[str, Any] | None:
        """Returns None if no peer does the same, as for the quotient of integers."""
        operands = operands_of(case)
        opx, *peers = self.contenders(case, operands)
        if not peers:
            return None
        # NumPy adds up f16 in f16.
        differing = [
            peer.name
            for peer in peers
            if not error(peer.result, opx.result) <= TOLERANCE and (case.dtype, peer.name) != ("f16", "NumPy")
        ]
        speed, fastest = self.race(opx, peers)
        is_rounded = case.dtype == "f32" and opx.result.dtype == np.float32
        return {
            "kind": case.kind,
            "op": case.op,
            "case": str(case),
            "size": case.size(),
            "speed": speed,
            "opx_ns": statistics.median(opx.rounds),
            "peer": fastest.name,
            "errors": self.errors(case, operands, [opx.result, fastest.result])
            if is_rounded and with_errors
            else None,
            "differing": sorted(set(differing)),
        }
