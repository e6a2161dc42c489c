"""The timed problems, each peer's code for them, and the targets. opx_calls.cpp has opx's code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

OPX, PANIC, PROFILED, DIAGNOSED = "opx", "opx any_panic", "opx all", "opx all,any_panic"
PYTORCH, CUPY = "PyTorch", "CuPy"
COPY, BARE = "copy", "bare call"

Matrix = NDArray[np.float32]
Rows = NDArray[np.intp]
DType = Literal["f32", "f16", "bf16"]


@dataclass(frozen=True)
class Measure:
    """`scale` times the ratio of two contenders' times. With no target, it is for information."""

    name: str
    text: str
    over: str
    under: str
    target: float | None = None
    bound: Literal["at most", "at most, within noise", "at least"] = "at most"
    scale: float = 1


@dataclass(frozen=True)
class Problem:
    name: str
    measures: Sequence[Measure]
    # Computes NumPy's answer from x and y; for a matrix, only the given rows. NaN elements aren't checked.
    # The encoder has none here, since encoder.py computes its answer.
    expected: Callable[[Matrix, Matrix, Rows], Any] | None
    # Each peer's ways to write it, of which the fastest races.
    idioms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    result: Literal["matrix", "vector", "number", "integer"] = "matrix"
    # The greatest error, as a share of the answer's greatest magnitude.
    tolerance: float = 1e-6
    # "small" is timed by the host's clock. "potrf" works in place on out, which starts as x.
    kind: Literal["large", "small", "syrk", "potrf", "encoder"] = "large"
    dtype: DType = "f32"
    # The encoder's batch and number of tokens.
    ids_shape: tuple[int, int] = (0, 0)

    @property
    def contenders(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.measures for name in (each.over, each.under)))


def streaming(passes: int, share: float = 0.9) -> list[Measure]:
    """Returns the measures of an op that reads or writes `passes` whole arrays. A copy makes two passes."""
    return [
        Measure("bandwidth", "opx's GB/s / copy's", COPY, OPX, share, "at least", passes / 2),
        Measure("pytorch", "opx / PyTorch", OPX, PYTORCH, 1, "at most, within noise"),
        Measure("cupy", "opx / CuPy", OPX, CUPY, 1, "at most, within noise"),
        Measure("panic", "any_panic / disabled", PANIC, OPX, 1.03),
    ]


HOST_COST = [
    Measure("host", "opx / PyTorch", OPX, PYTORCH, 0.5),
    Measure("host_panic", "any_panic / PyTorch", PANIC, PYTORCH),
    Measure("host_profile", "all / PyTorch", PROFILED, PYTORCH),
]
MODEL_COST = [
    Measure("pytorch", "opx / PyTorch", OPX, PYTORCH, 1, "at most, within noise"),
    Measure("diagnosed", "all,any_panic / PyTorch", DIAGNOSED, PYTORCH, 1, "at most, within noise"),
    Measure("diagnostics", "all,any_panic / disabled", DIAGNOSED, OPX),
]
LIBRARY_COST = [Measure("library", "opx / bare call", OPX, BARE, 1.03)]


def in_both(*idioms: str) -> dict[str, Sequence[str]]:
    """`xp` is the peer's module."""
    return {PYTORCH: idioms, CUPY: idioms}


def triangle(values: NDArray[Any], rows: Rows, lower: bool) -> NDArray[Any]:
    columns = np.arange(values.shape[1])
    return np.where(columns <= rows[:, None] if lower else columns >= rows[:, None], values, np.nan)


def gram(x: Matrix, _: Matrix, rows: Rows) -> NDArray[Any]:
    return triangle(x[rows].astype(float) @ x.astype(float).T, rows, lower=True)


def factor_in_c_order(x: Matrix, _: Matrix, rows: Rows) -> NDArray[Any]:
    return triangle(np.linalg.cholesky(x)[rows], rows, lower=True)


def factor_in_f_order(x: Matrix, _: Matrix, rows: Rows) -> NDArray[Any]:
    return triangle(np.linalg.cholesky(x).T[rows], rows, lower=False)


def axis_sum(axis: int) -> Problem:
    idioms = in_both(f"x.sum({axis})")
    return Problem(
        f"sum_axis{axis}", streaming(1), lambda x, y, _: x.sum(axis, dtype=float), idioms, "vector", 1e-4
    )


def small_add(name: str, *idioms: str) -> Problem:
    return Problem(name, HOST_COST, lambda x, y, _: x + y, {PYTORCH: idioms}, kind="small")


# These allow for a rounding at each of a few steps.
TOLERANCES = {"f32": 1e-5, "f16": 2e-3, "bf16": 2e-2}


def beside_pytorch(
    name: str,
    dtype: DType,
    passes: int,
    expected: Callable[[Matrix, Matrix, Rows], Any],
    *idioms: str,
    result: Literal["matrix", "vector"] = "matrix",
) -> Problem:
    """CuPy has no bf16, softmax or layer_norm."""
    return Problem(
        name if dtype == "f32" else f"{name}_{dtype}",
        [measure for measure in streaming(passes) if measure.under != CUPY],
        expected,
        {PYTORCH: idioms},
        result,
        TOLERANCES[dtype],
        dtype=dtype,
    )


def narrow_add(dtype: DType) -> Problem:
    return beside_pytorch("add", dtype, 3, lambda x, y, rows: x[rows] + y[rows], "xp.add(x, y, out=out)")


def fused_chain(dtype: DType) -> Problem:
    idiom = "xp.mul(x, y, out=out).add_(1).tanh_()"
    return beside_pytorch("fused_chain", dtype, 3, lambda x, y, rows: np.tanh(x[rows] * y[rows] + 1), idiom)


def softmax(dtype: DType) -> Problem:
    def expected(x: Matrix, _: Matrix, rows: Rows) -> NDArray[Any]:
        powers = np.exp(x[rows], dtype=float)
        return np.asarray(powers / powers.sum(1, keepdims=True))

    return beside_pytorch("softmax", dtype, 2, expected, "xp.softmax(x, 1)")


def layer_norm(dtype: DType) -> Problem:
    def expected(x: Matrix, y: Matrix, rows: Rows) -> NDArray[Any]:
        centred = x[rows] - x[rows].mean(1, float, keepdims=True)
        return np.asarray(centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * y[0] + y[1])

    return beside_pytorch("layer_norm", dtype, 2, expected, "xp.layer_norm(x, x.shape[1:], y[0], y[1])")


def encoder(batch: int, tokens: int) -> Problem:
    return Problem(
        f"encoder_{batch}x{tokens}",
        MODEL_COST,
        None,
        {PYTORCH: ["encoder(x)"]},
        tolerance=1e-3,
        kind="encoder",
        ids_shape=(batch, tokens),
    )


# Some of CuPy's reductions keep a few running f32 totals, which drift over millions of values.
DRIFT = 1e-2

PROBLEMS = [
    Problem("add", streaming(3), lambda x, y, rows: x[rows] + y[rows], in_both("xp.add(x, y, out=out)")),
    Problem("add_number", streaming(2), lambda x, y, rows: x[rows] + 2, in_both("xp.add(x, 2.0, out=out)")),
    Problem("add_row", streaming(2), lambda x, y, rows: x[rows] + y[0], in_both("xp.add(x, y[0], out=out)")),
    Problem("exp", streaming(2), lambda x, y, rows: np.exp(x[rows]), in_both("xp.exp(x, out=out)")),
    Problem("tanh", streaming(2), lambda x, y, rows: np.tanh(x[rows]), in_both("xp.tanh(x, out=out)")),
    Problem(
        "add_transposed",
        streaming(3, share=0.8),
        lambda x, y, rows: x[rows] + y.T[rows],
        in_both("xp.add(x, y.T, out=out)"),
    ),
    Problem("sum", streaming(1), lambda x, y, _: x.sum(dtype=float), in_both("x.sum()"), "number", DRIFT),
    axis_sum(0),
    axis_sum(1),
    Problem("max", streaming(1), lambda x, y, _: x.max(), in_both("x.max()"), "number", 0),
    Problem(
        "var",
        streaming(1),
        lambda x, y, _: x.var(dtype=float, ddof=1),
        {
            PYTORCH: ["x.var(correction=1)"],
            CUPY: ["x.var(ddof=1)", "xp.square(x - x.mean()).sum() / (x.size - 1)"],
        },
        "number",
        DRIFT,
    ),
    Problem("argmax", streaming(1), lambda x, y, _: x.argmax(), in_both("x.argmax()"), "integer", 0),
    Problem(
        "count",
        streaming(1),
        lambda x, y, _: np.count_nonzero(x > 0),
        in_both("xp.count_nonzero(x > 0)", "(x > 0).sum()", "xp.count_nonzero(x > 0, 1).sum()"),
        "integer",
        0,
    ),
    fused_chain("f32"),
    beside_pytorch(
        "fused_sum",
        "f32",
        2,
        lambda x, y, _: np.square(x - y).sum(1, dtype=float),
        "(x - y).square_().sum(1)",
        result="vector",
    ),
    softmax("f32"),
    layer_norm("f32"),
    narrow_add("f16"),
    narrow_add("bf16"),
    beside_pytorch("exp", "bf16", 2, lambda x, y, rows: np.exp(x[rows]), "xp.exp(x, out=out)"),
    beside_pytorch(
        "sum_axis1", "bf16", 1, lambda x, y, _: x.sum(1, dtype=float), "x.sum(1)", result="vector"
    ),
    fused_chain("bf16"),
    softmax("bf16"),
    layer_norm("bf16"),
    small_add("small_add", "xp.add(x, y, out=out)"),
    small_add("small_add_new", "x + y", "xp.add(x, y)"),
    Problem("syrk", LIBRARY_COST, gram, tolerance=1e-4, kind="syrk"),
    Problem("potrf_f", LIBRARY_COST, factor_in_f_order, tolerance=1e-5, kind="potrf"),
    Problem("potrf_c", LIBRARY_COST, factor_in_c_order, tolerance=1e-5, kind="potrf"),
    encoder(1, 16),
    encoder(8, 128),
    encoder(1, 512),
]
