"""NumPy's ways to run each call of opx_calls.cpp. Each way takes no arguments, and gives the result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from operands import DTYPES, Array

Call = Callable[[], Any]

# These take the operands, and have no `out`.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "angle": np.angle,
    "copy": np.ndarray.copy,
    "isclose": np.isclose,
    "nan_to_num": np.nan_to_num,
    "nonzero": lambda x: x.nonzero()[0],
    "where": np.where,
    "linalg.det": np.linalg.det,
    "linalg.gesvd": np.linalg.svdvals,
    "linalg.inverse": np.linalg.inv,
    "linalg.potrf": np.linalg.cholesky,
    "linalg.solve": np.linalg.solve,
    "linalg.syev": np.linalg.eigvalsh,
    "linalg.syrk": lambda x: x.T @ x,
}
# These take x, `axis` and `out`.
ALONG_AXIS: dict[str, Callable[..., Any]] = {
    "all": np.logical_and.reduce,
    "any": np.logical_or.reduce,
    "argmax": np.ndarray.argmax,
    "argmin": np.ndarray.argmin,
    "cumprod": np.ndarray.cumprod,
    "cumsum": np.ndarray.cumsum,
    "max": np.maximum.reduce,
    "mean": np.ndarray.mean,
    "min": np.minimum.reduce,
    "nanmean": np.nanmean,
    "nansum": np.nansum,
    "prod": np.multiply.reduce,
    "stddev": partial(np.ndarray.std, ddof=1),
    "sum": np.add.reduce,
    "var": partial(np.ndarray.var, ddof=1),
}


def softmax(x: Array, axis: int, out: Array) -> Array:
    np.exp(np.subtract(x, x.max(axis, keepdims=True), out), out)
    out *= 1 / out.sum(axis, keepdims=True)
    return out


def log_softmax(x: Array, axis: int, out: Array) -> Array:
    np.subtract(x, x.max(axis, keepdims=True), out)
    out -= np.log(np.exp(out).sum(axis, keepdims=True))
    return out


def rms_norm(x: Array, gain: Array, out: Array) -> Array:
    np.multiply(x, (1 / np.sqrt(np.vecdot(x, x) / x.shape[1] + 1e-5))[:, None], out)
    out *= gain
    return out


def lengths(x: Array) -> Any:  # noqa: ANN401
    return np.sqrt(np.einsum("...i,...i", x, x))


def all_distances(x: Array, y: Array, out: Array) -> Array:
    np.matmul(x, -2 * y.T, out)
    out += np.vecdot(x, x)[:, None]
    out += np.vecdot(y, y)
    np.sqrt(np.maximum(out, 0, out=out), out)
    return out


def reductions_by_products(op: str, x: Array, axis: int, out: Array) -> list[Call]:
    """A product with ones, or einsum, is often faster than the reduction itself."""
    if x.dtype not in (np.float32, np.float64):
        return []
    lines = x if axis == 1 else x.T
    if op == "sum":
        ones = np.ones(x.shape[axis], x.dtype)
        return [partial(np.einsum, "...i->...", lines), partial(np.matmul, lines, ones, out)]
    return [partial(lengths, lines), lambda: np.sqrt(np.vecdot(lines, lines))] if op == "norm2" else []


def composed(op: str, operands: list[Array], axis: int, out: Array) -> list[Call]:
    x, y, z = (*operands, out, out)[:3]
    ways: dict[str, list[Call]] = {
        "clip": [partial(x.clip, y, z, out), lambda: np.minimum(np.maximum(x, y, out=out), z, out=out)],
        "concatenate": [partial(np.concatenate, [x, y], axis, out)],
        "cosine_similarity": [lambda: np.einsum("ij,ij->i", x, y) / (lengths(x) * lengths(y))],
        "cosine_similarity, all pairs": [lambda: np.matmul(x / lengths(x)[:, None], y.T / lengths(y), out)],
        "count_nonzero": [partial(np.count_nonzero, x, None if x.ndim == 1 else axis)],
        "dot": [partial(np.vecdot, x, y), partial(np.einsum, "...i,...i", x, y)],
        "dot, all pairs": [partial(np.matmul, x, y.T, out)],
        "euclidean_distance": [lambda: lengths(x - y)],
        "euclidean_distance, all pairs": [partial(all_distances, x, y, out)],
        "layer_norm": [lambda: np.add(rms_norm(np.subtract(x, x.mean(1)[:, None], out), y, out), z, out)],
        "linalg.gemm": [partial(np.matmul, x, y, out)],
        "linalg.gemv": [partial(np.matmul, x, y, out), partial(np.dot, x, y, out)],
        "linear": [lambda: np.add(np.matmul(x, y.T, out), z, out)],
        "log_softmax": [partial(log_softmax, x, axis, out)],
        "manhattan_distance": [lambda: np.einsum("ij->i", np.abs(x - y))],
        "norm2": [partial(np.linalg.norm, x, None, None if x.ndim == 1 else axis)],
        "relu": [partial(np.maximum, x, 0, out=out)],
        "rms_norm": [partial(rms_norm, x, y, out)],
        "round": [partial(x.round, 0, out)],
        "sigmoid": [lambda: np.reciprocal(np.add(np.exp(np.negative(x, out), out), 1, out), out)],
        "softmax": [partial(softmax, x, axis, out)],
        # With an `out`, take checks its indices through a buffer.
        "take": [partial(x.take, y, axis)],
    }
    return ways.get(op, [])


def calls(op: str, operands: list[Array], axis: int, out: Array) -> list[Call]:
    x = operands[0]
    name, _, variant = op.partition(", ")
    if name == "astype":
        return [partial(x.astype, DTYPES[variant.removeprefix("to ")])]
    if op in FUNCTIONS:
        return [partial(FUNCTIONS[op], *operands)]
    if isinstance(ufunc := getattr(np, name, None), np.ufunc):
        return [partial(ufunc, *operands, *([x.dtype.type(0.7)] if variant else []), out=out)]
    plain: list[Call] = composed(op, operands, axis, out)
    if op in ALONG_AXIS:
        plain = [partial(ALONG_AXIS[op], x, axis), partial(ALONG_AXIS[op], x, axis, out=out)]
    return plain + reductions_by_products(op, x, axis, out)
