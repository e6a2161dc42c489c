"""Gives the peers memory like that of opx's arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CACHE_LINE = 64


def aligned_copy(values: NDArray[Any]) -> NDArray[Any]:
    """The copy starts on a cache line. NumPy asks for huge pages if it is large."""
    memory = np.empty(values.nbytes + CACHE_LINE, np.uint8)
    order: Any = "C" if values.flags.c_contiguous else "F"
    array: NDArray[Any] = np.ndarray(
        values.shape, values.dtype, memory, -memory.ctypes.data % CACHE_LINE, order=order
    )
    array[...] = values
    return array
