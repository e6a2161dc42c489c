"""Makes the seeded operands that a case describes. All contenders work on this same memory."""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np
from cases import SIZES, Case, Operand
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
# No operand or result spans more elements than this.
CAPACITY = 2 * max(SIZES) + 4096
CACHE_LINE = 64


def aligned_empty(size: int, dtype: np.dtype[Any]) -> Array:
    memory = np.empty(size * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(size, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def aligned_copy(values: Array, dtype: np.dtype[Any]) -> Array:
    array = aligned_empty(values.size, dtype).reshape(values.shape)
    array[...] = values
    return array


@cache
def unit(position: int) -> Array:
    return np.random.default_rng(position).random(CAPACITY, np.float32)


@lru_cache(maxsize=12)
def pool(values: str, dtype: np.dtype[Any], position: int) -> Array:
    """Returns the elements from which an operand at this position takes its first ones."""
    draws = unit(position)
    if values == "mask" or (dtype.kind == "b" and values != "ones"):
        return aligned_copy(draws > 0.5, DTYPES["bool"])
    if values == "ones":
        return aligned_copy(np.ones_like(draws), dtype)
    if dtype.kind in "iu":
        return aligned_copy(1 + 6 * draws, dtype)
    low, high = {"positive": (0.1, 0.9), "signed": (-4, 4), "above one": (1.1, 1.9)}[values]
    real = low + (high - low) * draws
    return aligned_copy(real + 1j * real[::-1] if dtype.kind == "c" else real, dtype)


def positive_definite(shape: tuple[int, ...]) -> Array:
    """These lie near the identity, so that even a large one's determinant fits in f32."""
    noise = (unit(0)[: math.prod(shape)].reshape(shape) - 0.5) / (2 * math.sqrt(shape[-1]))
    matrices: Array = noise + noise.swapaxes(-1, -2) + np.eye(shape[-1])
    return matrices


def make(operand: Operand, dtype: np.dtype[Any], position: int) -> Array:
    shape, size = operand.shape, math.prod(operand.shape)
    if operand.values == "indices":
        return np.random.default_rng(position).permutation(size)
    if operand.values == "definite":
        return aligned_copy(positive_definite(shape), dtype)
    if operand.values == "factor":
        return aligned_copy(np.linalg.cholesky(positive_definite(shape)), dtype)
    elements = pool(operand.values, dtype, position)
    if operand.view == "stepped":
        return elements[: 2 * size : 2]
    if operand.view == "transposed":
        return elements[:size].reshape(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
    return elements[:size].reshape(shape)


def operands_of(case: Case) -> list[Array]:
    return [make(operand, DTYPES[case.dtype], position) for position, operand in enumerate(case.operands)]
