"""The operands of a problem, on the card and on the host, and the check of a result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import encoder
import numpy as np
from numpy.typing import NDArray
from nvidia_calls import TYPE_CODES, Card, DeviceArray
from problems import DType, Matrix, Problem, Rows

SMALL_SIDE = 4
LINALG_SIDE = 4096
# With smaller matrices than this, the run is a dry one, and the encoder is tiny too.
LEAST_SIDE_FOR_MINILM = 1024
# To bring back a whole large result for every contender would take longer than all the races.
CHECKED_ROWS = 256


@dataclass(frozen=True)
class Task:
    """Every contender works on this same memory. The encoder's x and y are its ids."""

    problem: Problem
    x: DeviceArray
    y: DeviceArray
    out: DeviceArray
    rows: Rows
    expected: NDArray[Any]
    weights: Mapping[str, DeviceArray] = field(default_factory=dict)


@dataclass(frozen=True)
class Operands:
    x: Matrix
    y: Matrix
    x_on_card: DeviceArray
    y_on_card: DeviceArray


class Workbench:
    def __init__(self, card: Card, side: int) -> None:
        self._card = card
        self._side = side
        self._large: dict[DType, Operands] = {}
        self._out = card.allocate(side * side * np.dtype(np.float32).itemsize)

    def task(self, problem: Problem) -> Task:
        if problem.expected is None:
            return self._encoder_task(problem)
        operands = self._operands(problem)
        x, y = operands.x, operands.y
        shape = {"matrix": x.shape, "vector": x.shape[:1]}.get(problem.result, (1,))
        out = DeviceArray(
            self._out, shape, TYPE_CODES["i64" if problem.result == "integer" else problem.dtype]
        )
        rows = checked_rows(len(x))
        expected = np.atleast_1d(problem.expected(x, y, rows)).astype(float)
        return Task(problem, operands.x_on_card, operands.y_on_card, out, rows, expected)

    def _operands(self, problem: Problem) -> Operands:
        if problem.kind != "large":
            side = min(self._side, SMALL_SIDE if problem.kind == "small" else LINALG_SIDE)
            x, y = uniform(side, seed=3), uniform(side, seed=4)
            return self._upload(positive_definite(x) if problem.kind == "potrf" else x, y, problem.dtype)
        if problem.dtype not in self._large:
            self._large.clear()  # The problems of a dtype follow each other, so the host needs only one's.
            x, y = uniform(self._side, seed=1), uniform(self._side, seed=2)
            x[self._side * 3 // 4, self._side // 3] = 2  # So that argmax has one answer.
            self._large[problem.dtype] = self._upload(x, y, problem.dtype)
        return self._large[problem.dtype]

    def _upload(self, x: Matrix, y: Matrix, dtype: DType) -> Operands:
        stored_x, stored_y = narrowed(x, dtype), narrowed(y, dtype)
        return Operands(widened(stored_x), widened(stored_y), *map(self._card.upload, (stored_x, stored_y)))

    def _encoder_task(self, problem: Problem) -> Task:
        sizes = encoder.MINILM if self._side >= LEAST_SIDE_FOR_MINILM else encoder.TINY
        weights, ids = encoder.random_weights(sizes), encoder.random_ids(sizes, *problem.ids_shape)
        hidden = encoder.in_numpy(weights, ids)
        out = DeviceArray(self._card.allocate(hidden.size * np.dtype(np.float32).itemsize), hidden.shape)
        x, rows = self._card.upload(ids), checked_rows(len(hidden))
        on_card = {name: self._card.upload(weight) for name, weight in weights.items()}
        return Task(problem, x, x, out, rows, hidden[rows], on_card)

    def check(self, task: Task) -> None:
        """Raises unless `out` holds NumPy's answer."""
        actual = widened(self._result(task))
        allowed = task.problem.tolerance * np.nanmax(np.abs(task.expected))
        right = np.isnan(task.expected) | (np.abs(actual - task.expected) <= allowed)
        if not right.all():
            first = tuple(np.argwhere(~right)[0])
            raise ValueError(
                f"{np.count_nonzero(~right)} of {right.size} checked values are wrong; "
                f"the first is {actual[first]}, where NumPy has {task.expected[first]}"
            )

    def _result(self, task: Task) -> NDArray[Any]:
        if task.problem.result != "matrix":
            return self._card.download(task.out)
        row = DeviceArray(task.out.address, task.out.shape[1:], task.out.dtype)
        starts = (row.address + int(index) * row.nbytes for index in task.rows)
        return np.stack([self._card.download(DeviceArray(start, row.shape, row.dtype)) for start in starts])


def checked_rows(count: int) -> Rows:
    return np.linspace(0, count - 1, min(count, CHECKED_ROWS)).round().astype(np.intp)


def narrowed(values: Matrix, dtype: DType) -> NDArray[Any]:
    if dtype == "bf16":
        return (values.view(np.int32) >> 16).astype(TYPE_CODES[dtype])
    return values.astype(TYPE_CODES[dtype], copy=False)


def widened(values: NDArray[Any]) -> NDArray[Any]:
    """Turns 16-bit floats into f32, and leaves other values alone."""
    if values.dtype == TYPE_CODES["bf16"]:
        return (values.astype(np.int32) << 16).view(np.float32)
    return values.astype(np.float32) if values.dtype == TYPE_CODES["f16"] else values


def uniform(side: int, seed: int) -> Matrix:
    """Returns a square matrix of values from -1 to 1."""
    values = np.random.default_rng(seed).random((side, side), np.float32)
    values *= 2
    values -= 1
    return values


def positive_definite(noise: Matrix) -> Matrix:
    """The eigenvalues of such symmetric noise lie within twice the root of its side."""
    matrix = noise + noise.T
    np.fill_diagonal(matrix, 4 * math.sqrt(len(matrix)))
    return matrix
