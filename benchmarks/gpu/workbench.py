"""The operands of a problem, on the card and on the host, and the check of a result."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia_calls import Card, DeviceArray
from problems import Matrix, Problem, Rows

SMALL_SIDE = 4
LINALG_SIDE = 4096
# To bring back a whole large result for every contender would take longer than all the races.
CHECKED_ROWS = 256


@dataclass(frozen=True)
class Task:
    """Every contender works on this same memory."""

    problem: Problem
    x: DeviceArray
    y: DeviceArray
    out: DeviceArray
    rows: Rows
    expected: NDArray[Any]


class Workbench:
    def __init__(self, card: Card, side: int) -> None:
        self._card = card
        self._side = side
        self._x, self._y = uniform(side, seed=1), uniform(side, seed=2)
        self._x[side * 3 // 4, side // 3] = 2  # So that argmax has one answer.
        self._x_on_card, self._y_on_card = card.upload(self._x), card.upload(self._y)
        self._out = card.allocate(self._x.nbytes)

    def task(self, problem: Problem) -> Task:
        x, y, x_on_card, y_on_card = self._x, self._y, self._x_on_card, self._y_on_card
        if problem.kind != "large":
            side = min(self._side, SMALL_SIDE if problem.kind == "small" else LINALG_SIDE)
            x, y = uniform(side, seed=3), uniform(side, seed=4)
            if problem.kind == "potrf":
                x = positive_definite(x)
            x_on_card, y_on_card = self._card.upload(x), self._card.upload(y)
        shape = {"matrix": x.shape, "vector": x.shape[:1]}.get(problem.result, (1,))
        out = DeviceArray(self._out, shape, "<i8" if problem.result == "integer" else "<f4")
        rows = np.linspace(0, len(x) - 1, min(len(x), CHECKED_ROWS)).round().astype(np.intp)
        expected = np.atleast_1d(problem.expected(x, y, rows)).astype(float)
        return Task(problem, x_on_card, y_on_card, out, rows, expected)

    def check(self, task: Task) -> None:
        """Raises unless `out` holds NumPy's answer."""
        actual = self._result(task)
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
        row = DeviceArray(task.out.address, task.out.shape[1:])
        starts = (row.address + int(index) * row.nbytes for index in task.rows)
        return np.stack([self._card.download(DeviceArray(start, row.shape)) for start in starts])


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
