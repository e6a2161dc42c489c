"""NumPy's ways to do each job of jobs.cpp, as a function and its arguments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

VERSION = (
    f"NumPy {np.__version__} on OpenBLAS {np.show_config('dicts')['Build Dependencies']['blas']['version']}"
)


def outliers(x: Array) -> list[Any]:
    z = x - x.mean(0)
    z /= np.sqrt(np.einsum("ij,ij->j", z, z) / (len(x) - 1))
    factor = np.linalg.cholesky(z.T @ z / (len(x) - 1))
    # NumPy has no triangular solve, and a product with the inverse is faster than its general one.
    whitened = z @ np.linalg.inv(factor).T
    distance = np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
    return [distance.argmax(), np.count_nonzero(distance > 9)]


def softmax(x: Array) -> Array:
    z: Array = x - x.max(1, keepdims=True)
    np.exp(z, z)
    z *= 1 / z.sum(1, keepdims=True)
    return z


def layer_norm(x: Array, weights: Array) -> Array:
    z: Array = x - x.mean(1, keepdims=True)
    z *= (1 / np.sqrt(np.vecdot(z, z) / x.shape[1] + 1e-5))[:, None]
    z *= weights[0]
    z += weights[1]
    return z


def k_means(x: Array, centres: Array) -> Array:
    scores = x @ (-2 * centres.T)
    scores += np.vecdot(centres, centres)
    members = (scores.argmin(1) == np.arange(len(centres))[:, None]).astype(x.dtype)
    means: Array = members @ x / members.sum(1, keepdims=True)
    return means


def sort_in(x: Array, out: Array) -> Array:
    np.copyto(out, x)
    out.sort()
    return out


def top_k(x: Array, k: int) -> Array:
    picked = np.argpartition(x, -k)[:, -k:]
    return np.take_along_axis(picked, np.take_along_axis(x, picked, 1).argsort()[:, ::-1], 1)


def add_at(target: Array, indices: Array, values: Array) -> Array:
    np.add.at(target, indices, values)
    return target


def add_bins(target: Array, indices: Array, values: Array) -> Array:
    target += np.bincount(indices, values, len(target))
    return target


def sums(x: Array, axis: int, out: Array) -> list[tuple[Any, ...]]:
    ones = np.ones(x.shape[axis], x.dtype)
    return [
        (np.add.reduce, x, axis, None, out),
        (np.einsum, "ij->" + "ji"[axis], x),
        (np.matmul, ones, x, out) if axis == 0 else (np.matmul, x, ones, out),
    ]


def idioms(job: str, x: Array, y: Array, out: Array) -> list[tuple[Any, ...]]:
    if job.startswith(("sum_axis", "points_axis")):
        return sums(x, int(job[-1]), out)
    ways: dict[str, list[tuple[Any, ...]]] = {
        "add": [(np.add, x, y, out)],
        "add_f16": [(np.add, x, y, out)],
        "add_new": [(np.add, x, y)],
        "exp": [(np.exp, x, out)],
        "log": [(np.log, x, out)],
        "tanh": [(np.tanh, x, out)],
        "sum": [(np.add.reduce, x, None, None, out), (np.einsum, "i->", x)],
        "var": [(x.var, None, None, out, 1)],
        "argmax": [(x.argmax,)],
        "count": [(lambda: np.count_nonzero(x > 0.5),)],
        "syrk": [(np.matmul, x, x.T, out)],
        "potrf": [(np.linalg.cholesky, x)],
        "add_transposed": [(np.add, x, y.T, out)],
        "argmax_axis0": [(x.argmax, 0, out), (lambda: (x == x.max(0)).argmax(0),)],
        "var_axis0": [(x.var, 0, None, out, 1)],
        "rank_five": [
            (np.add.reduce, x, (0, 2, 4)),
            (np.einsum, "abcde->bd", x),
            (lambda: x.sum(4).sum(2).sum(0),),
        ],
        "outliers": [(outliers, x)],
        "softmax": [(softmax, x)],
        "layer_norm": [(layer_norm, x, y)],
        "k_means": [(k_means, x, y)],
        "sort": [(np.sort, x), (sort_in, x, out)],
        "argsort": [(x.argsort,)],
        "top_k": [(lambda: top_k(x, out.shape[1]),)],
        "scatter_add": [(add_at, out, y, x)],
        "scatter_add_few": [(add_at, out, y, x), (add_bins, out, y, x)],
        "scatter_add_many": [(add_at, out, y, x), (add_bins, out, y, x)],
    }
    return ways[job.removesuffix("_rows")]
