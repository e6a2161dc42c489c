"""What a translation is given, and how it leaves a case out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from opx_process import Opx, Tensor


class LeftOutError(Exception):
    """Gives the reason why a case of a shared op isn't run."""


@dataclass
class Node:
    opx: Opx
    # An optional input that is left out is None.
    inputs: list[Tensor | None]
    attributes: dict[str, Any]
    output_dtypes: list[np.dtype[Any]]

    @property
    def arrays(self) -> list[Tensor]:
        return [array for array in self.inputs if array is not None]

    @property
    def x(self) -> Tensor:
        return self.arrays[0]

    def optional(self, place: int) -> Tensor | None:
        return self.inputs[place] if place < len(self.inputs) else None

    def integers(self, place: int) -> list[int] | None:
        array = self.optional(place)
        return None if array is None else [int(entry) for entry in array.flat]

    def take(self, name: str, default: Any = None) -> Any:
        """The case fails if any attribute is never taken."""
        value = self.attributes.pop(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def narrowed(self, result: Tensor) -> Tensor:
        """ONNX's integer totals keep their input's dtype."""
        return self.opx.astype(result, self.x.dtype) if self.x.dtype.kind in "iu" else result


Translation = Callable[[Node], Tensor | list[Tensor]]
