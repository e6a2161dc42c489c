"""opx's ops on NumPy's arrays, by way of run_op.cpp."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]
Option = bool | int | float | str | list[int] | Tensor

# This maps NumPy's dtype names to opx's. Importing onnx teaches NumPy bfloat16.
DTYPES = {"bool": "bool", "bfloat16": "bf16", "complex64": "c64", "complex128": "c128"}
DTYPES |= {f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
DTYPES |= {f"float{bits}": f"f{bits}" for bits in (16, 32, 64)}


class OpError(Exception):
    """opx refused the call, or the program died."""


class Opx:
    def __init__(self, program: Path) -> None:
        self.program = program

    def all_results(self, op: str, *operands: Tensor, **options: Option) -> list[Tensor]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            arguments = [*(("", operand) for operand in operands), *options.items()]
            words = [
                f"{key}={encode(value, folder / f'in{i}.npy')}" for i, (key, value) in enumerate(arguments)
            ]
            done = subprocess.run(
                [self.program, folder, op, *words], capture_output=True, text=True, check=False
            )
            if done.returncode != 0:
                raise OpError(done.stderr.strip() or f"{op} ended with status {done.returncode}")
            results = [(np.load(folder / f"{i}.npy"), dtype) for i, dtype in enumerate(done.stdout.split())]
            return [result.astype("bfloat16") if dtype == "bf16" else result for result, dtype in results]

    def __call__(self, op: str, *operands: Tensor, **options: Option) -> Tensor:
        (result,) = self.all_results(op, *operands, **options)
        return result

    def astype(self, x: Tensor, dtype: np.dtype[Any]) -> Tensor:
        return self("astype", x, dtype=DTYPES[dtype.name])


def encode(value: Option, spare_file: Path) -> str:
    if isinstance(value, np.ndarray):
        is_bf16 = value.dtype.name == "bfloat16"
        np.save(spare_file, value.astype(np.float32) if is_bf16 else value)
        return f"{'bf16' if is_bf16 else 'npy'}:{spare_file}"
    if isinstance(value, list):
        return "list:" + ",".join(map(str, value))
    return f"{type(value).__name__}:{value}"
