"""The sweep's cases: each op that NumPy has too, in each layout that means something to it."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES = {"bool": np.dtype(bool)} | {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind, widths in {
        "u": (8, 16, 32, 64),
        "i": (8, 16, 32, 64),
        "f": (16, 32, 64),
        "c": (64, 128),
    }.items()
    for bits in widths
}

# The elementwise ops that aren't a ufunc of the same name, each with its number of operands.
MAPS: dict[str, tuple[Callable[..., Any], int]] = {
    "angle": (np.angle, 1),
    "clip": (np.clip, 3),
    "copy": (np.ndarray.copy, 1),
    "isclose": (np.isclose, 2),
    "nan_to_num": (np.nan_to_num, 1),
    "round": (np.round, 1),
    "where": (np.where, 3),
}
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "all": np.logical_and.reduce,
    "any": np.logical_or.reduce,
    "argmax": np.ndarray.argmax,
    "argmin": np.ndarray.argmin,
    "count_nonzero": np.count_nonzero,
    "max": np.maximum.reduce,
    "mean": np.ndarray.mean,
    "min": np.minimum.reduce,
    "nanmean": np.nanmean,
    "nansum": np.nansum,
    "norm2": np.linalg.norm,
    "prod": np.multiply.reduce,
    "stddev": partial(np.ndarray.std, ddof=1),
    "sum": np.add.reduce,
    "var": partial(np.ndarray.var, ddof=1),
}
SCANS: dict[str, Callable[..., Any]] = {"cumprod": np.ndarray.cumprod, "cumsum": np.ndarray.cumsum}


class Case(NamedTuple):
    layout: str
    operands: list[Array]
    # opx's attributes.
    options: dict[str, Any]
    in_numpy: Callable[[], Any]


class Values:
    """Seeded operands of one dtype, within every op's domain but arccosh's."""

    def __init__(self, dtype: np.dtype[Any], size: int) -> None:
        generator = np.random.default_rng(7)
        self.size = size
        self.side = math.isqrt(size)
        self.pools: list[Array] = []
        for _ in range(3):
            unit = generator.random(2 * size, np.float32)
            values = {"b": unit > 0.5, "f": 0.1 + 0.8 * unit}.get(dtype.kind, 1 + 6 * unit).astype(dtype)
            self.pools.append(values + 1j * values[::-1] if dtype.kind == "c" else values)
        self.mask = generator.random(2 * size, np.float32) > 0.5

    def square(self, pool: Array) -> Array:
        return pool[: self.size].reshape(self.side, self.side)

    def elementwise(self, pools: list[Array]) -> Iterator[tuple[str, list[Array]]]:
        squares = [self.square(pool) for pool in pools]
        yield "contiguous", squares
        yield "stepped", [pool[::2] for pool in pools]
        yield "transposed", [*squares[:-1], squares[-1].T]
        if len(pools) > 1:
            yield "row", [squares[0], *(square[0] for square in squares[1:])]
            yield "column", [squares[0], *(square[:, :1] for square in squares[1:])]

    def along_axes(self, pool: Array) -> Iterator[tuple[str, Array, int]]:
        yield "contiguous", pool[: self.size], 0
        yield "stepped", pool[::2], 0
        for axis in 0, 1:
            yield f"axis {axis}", self.square(pool), axis
            yield f"narrow, axis {axis}", pool[: self.size].reshape(-1, 4), axis


def ufunc_cases(op: str, function: np.ufunc, values: Values) -> Iterator[Case]:
    pools = [values.pools[0] + 1] if op == "arccosh" else values.pools[: function.nin]
    dtype = function(*(pool[:1] for pool in pools)).dtype
    storage = np.zeros(values.size, dtype)
    for layout, operands in values.elementwise(pools):
        out = storage.reshape(operands[0].shape)
        yield Case(layout, operands, {"out": out}, partial(function, *operands, out))


def cases(op: str, values: Values) -> Iterator[Case]:
    first, second, _ = values.pools
    if op in MAPS:
        function, count = MAPS[op]
        pools = [values.mask, first, second] if op == "where" else values.pools[:count]
        for layout, operands in values.elementwise(pools):
            yield Case(layout, operands, {}, partial(function, *operands))
    elif op in REDUCTIONS or op in SCANS:
        # A long product of other values would be subnormal, which is slow and no use to anyone.
        pool = np.ones_like(first) if op.endswith("prod") else first
        for layout, x, axis in values.along_axes(pool):
            numpy_axis = None if x.ndim == 1 else axis
            in_numpy = partial((REDUCTIONS | SCANS)[op], x, axis=numpy_axis)
            yield Case(layout, [x], {"axis" if op in SCANS else "axes": axis}, in_numpy)
    elif op == "astype":
        x = first[: values.size]
        for name in "u8", "i32", "i64", "f16", "f32", "f64":
            yield Case(f"to {name}", [x], {"dtype": name}, partial(x.astype, DTYPES[name]))
    elif op == "dot":
        for layout, operands in values.elementwise([first, second]):
            yield Case(layout, operands, {"axes": -1}, partial(np.vecdot, *np.broadcast_arrays(*operands)))
    elif op == "take":
        for layout, x, axis in values.along_axes(first):
            indices = np.random.default_rng(7).permutation(x.shape[axis])
            yield Case(layout, [x, indices], {"axis": axis}, partial(x.take, indices, axis))
    elif op == "concatenate":
        for layout, x, axis in values.along_axes(first):
            yield Case(layout, [x, x], {"axis": axis}, partial(np.concatenate, [x, x], axis))
    elif op == "nonzero":
        x = first[: values.size]
        yield Case("contiguous", [x], {}, lambda: x.nonzero()[0])
    elif isinstance(ufunc := getattr(np, op, None), np.ufunc):
        yield from ufunc_cases(op, ufunc, values)
