"""Lets a script under `opx run` call BLAS through the global scope, as a linked program does."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

nan = float("nan")
inf = float("inf")
everywhere = ctypes.CDLL(None, use_errno=True)


def load(fact: str = "OPENBLAS", mode: int = os.RTLD_GLOBAL) -> ctypes.CDLL:
    return ctypes.CDLL(os.environ[f"PROJECT_{fact}"], mode)


def doubles(values: Sequence[float]) -> "ctypes.Array[ctypes.c_double]":
    return (ctypes.c_double * len(values))(*values)


def by_reference(argument: object) -> object:
    if isinstance(argument, int):
        # Its first half serves a BLAS with 32-bit integers.
        return ctypes.byref(ctypes.c_int64(argument))
    if isinstance(argument, float):
        return doubles([argument])
    if isinstance(argument, list):
        return doubles(argument)
    return argument.encode() if isinstance(argument, str) else argument


def fortran(name: str, *arguments: object, result: Any = None) -> Any:
    function = everywhere[name + "_"]
    function.restype = result
    lengths = [ctypes.c_size_t(len(argument)) for argument in arguments if isinstance(argument, str)]
    return function(*map(by_reference, arguments), *lengths)
