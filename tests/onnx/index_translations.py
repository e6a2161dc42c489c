"""The translations of the ops that read by index, write by index, or find indices."""

from math import prod

import numpy as np
from onnx_node import LeftOutError, Node, Translation
from opx_process import Opx, Tensor


def counting(opx: Opx, stop: int) -> Tensor:
    return opx("arange", *(np.array(number, np.int64) for number in (0, stop, 1)))


def compress(node: Node) -> Tensor:
    x, mask = node.arrays
    axis = node.take("axis")
    if axis is None:
        return node.opx("extract", mask, x.ravel()[: mask.size])
    return node.opx("take", x, node.opx("nonzero", mask), axis=axis)


def covered(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Along the other axes, ONNX's indices may cover only the start of x, where opx's would broadcast."""
    return x[tuple(slice(None if i == axis % x.ndim else extent) for i, extent in enumerate(indices.shape))]


def gather_elements(node: Node) -> Tensor:
    (x, indices), axis = node.arrays, node.take("axis", 0)
    return node.opx("take_along_axis", covered(x, indices, axis), indices, axis=axis)


def scatter_rows(node: Node, reduction: str, rows: Tensor, places: Tensor, updates: Tensor) -> Tensor:
    """Merges row i of `updates` into row `places[i]` of the matrix `rows`, and gives that the shape of x."""
    opx = node.opx
    if reduction == "none":
        result = opx("put_along_axis", rows, places[:, None], updates, axis=0)
    elif reduction in ("add", "mean"):
        result = opx("scatter_add", rows, places, updates, axis=0)
    else:
        raise LeftOutError("opx scatters by writing or adding, and has no product, maximum or minimum")
    if reduction == "mean":
        counts = opx("scatter_add", opx("ones_like", rows), places, opx("ones_like", updates), axis=0)
        result = opx("floor_divide" if rows.dtype.kind in "iu" else "divide", result, counts)
    return result.reshape(node.x.shape)


def scatter_elements(node: Node) -> Tensor:
    (x, indices, updates), opx = node.arrays, node.opx
    axis, reduction = node.take("axis", 0), node.take("reduction", "none")
    if reduction == "none" and covered(x, indices, axis).shape == x.shape:
        return opx("put_along_axis", x, indices, updates, axis=axis)
    positions = covered(counting(opx, x.size).reshape(x.shape), indices, axis)
    places = opx("take_along_axis", positions, indices, axis=axis)
    return scatter_rows(node, reduction, x.reshape(-1, 1), places.ravel(), updates.reshape(-1, 1))


def row_major(opx: Opx, indices: Tensor, extents: tuple[int, ...]) -> Tensor:
    """Turns each index along the last axis into one position among `extents`."""
    strides = np.array([prod(extents[i + 1 :]) for i in range(len(extents))], indices.dtype)
    from_the_start = opx("remainder", indices, np.array(extents, indices.dtype))
    return opx("sum", opx("multiply", from_the_start, strides), axes=[-1])


def gather_nd(node: Node) -> Tensor:
    (x, indices), first = node.arrays, node.take("batch_dims", 0)
    last = first + indices.shape[-1]
    batch, extents = prod(x.shape[:first]), x.shape[first:last]
    places = row_major(node.opx, indices, extents).reshape(batch, -1, 1)
    rows = node.opx("take_along_axis", x.reshape(batch, prod(extents), -1), places, axis=1)
    return rows.reshape(indices.shape[:-1] + x.shape[last:])


def scatter_nd(node: Node) -> Tensor:
    x, indices, updates = node.arrays
    extents = x.shape[: indices.shape[-1]]
    rows, places = x.reshape(prod(extents), -1), row_major(node.opx, indices, extents).ravel()
    return scatter_rows(node, node.take("reduction", "none"), rows, places, updates.reshape(places.size, -1))


def tensor_scatter(node: Node) -> Tensor:
    (cache, update, starts), opx = node.arrays, node.opx
    axis = node.take("axis", -2) % cache.ndim
    places = opx("add", starts[:, None], counting(opx, update.shape[axis]))
    if node.take("mode", "linear") == "circular":
        places = opx("remainder", places, y=cache.shape[axis])
    others = [other for other in range(1, cache.ndim) if other != axis]
    return opx("put_along_axis", cache, np.expand_dims(places, others), update, axis=axis)


def hardmax(node: Node) -> Tensor:
    axis = node.take("axis", -1)
    greatest = node.opx("argmax", node.x, axes=[axis], keep_dims=True)
    return node.opx("put_along_axis", node.opx("zeros_like", node.x), greatest, values=1, axis=axis)


def top_k(node: Node) -> list[Tensor]:
    node.take("sorted")  # Where this is 0, any order will do.
    options = {"axis": node.take("axis", -1), "largest": bool(node.take("largest", 1))}
    return node.opx.all_results("top_k", node.x, k=node.arrays[1].item(), **options)


def unique(node: Node) -> list[Tensor]:
    opx = node.opx
    if node.take("axis") is not None:
        raise LeftOutError("`unique_all` finds distinct elements, and not distinct slices")
    values, indices, inverse, counts = opx.all_results("unique_all", node.x)
    if not node.take("sorted", 1):
        order = opx("argsort", indices)
        values, indices, counts = (opx("take", result, order) for result in (values, indices, counts))
        inverse = opx("take", opx("argsort", order), inverse)
    return [values, indices, inverse.ravel(), counts][: len(node.output_dtypes)]


INDEX_TRANSLATIONS: dict[str, Translation] = {
    "ArrayFeatureExtractor": lambda node: node.opx("take", *node.arrays, axis=-1),
    "Compress": compress,
    "Gather": lambda node: node.opx("take", *node.arrays, axis=node.take("axis", 0)),
    "GatherElements": gather_elements,
    "GatherND": gather_nd,
    "Hardmax": hardmax,
    "Scatter": scatter_elements,
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_nd,
    "TensorScatter": tensor_scatter,
    "TopK": top_k,
    "Unique": unique,
}
