"""The translations of the ops that view, cut, join, pad and repeat."""

from itertools import accumulate
from math import prod

import numpy as np
from onnx_node import Node, Translation
from opx_process import Option, Tensor


def reshape(node: Node) -> Tensor:
    shape = node.integers(1) or []
    if not node.take("allowzero", 0):
        shape = [extent or node.x.shape[axis] for axis, extent in enumerate(shape)]
    return node.opx("reshape", node.x, shape=shape)


def slices(node: Node) -> Tensor:
    starts, stops = node.integers(1) or [], node.integers(2) or []
    axes, steps = node.integers(3) or range(len(starts)), node.integers(4) or [1] * len(starts)
    x = node.x
    for axis, *bounds in zip(axes, starts, stops, steps, strict=True):
        x = node.opx("slice", x, axis=axis, range=bounds)
    return x


def expand(node: Node) -> Tensor:
    return node.opx(
        "broadcast_to", node.x, shape=list(np.broadcast_shapes(node.x.shape, node.integers(1) or []))
    )


def transpose(node: Node) -> Tensor:
    return node.opx("permute", node.x, axes=node.take("perm", list(range(node.x.ndim))[::-1]))


def flatten(node: Node) -> Tensor:
    return node.opx("reshape", node.x, shape=[prod(node.x.shape[: node.take("axis", 1)]), -1])


def unsqueeze(node: Node) -> Tensor:
    x, axes = node.x, node.integers(1) or []
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = node.opx("expand_dims", x, axis=axis)
    return x


def pieces(node: Node, axis: int, lengths: list[int]) -> list[Tensor]:
    return node.opx.all_results("split", node.x, axis=axis, indices=list(accumulate(lengths[:-1])))


def split(node: Node) -> list[Tensor]:
    axis, parts = node.take("axis", 0), node.take("num_outputs", len(node.output_dtypes))
    if lengths := node.integers(1):
        return pieces(node, axis, lengths)
    if node.x.shape[axis] % parts == 0:
        return node.opx.all_results("split", node.x, axis=axis, parts=parts)
    # The last piece takes what is left.
    return pieces(node, axis, [node.x.shape[axis] // parts + 1] * parts)


def split_to_sequence(node: Node) -> list[Tensor]:
    axis, keeps_axis, lengths = node.take("axis", 0), node.take("keepdims", 1), node.optional(1)
    if lengths is None and not keeps_axis:
        return node.opx.all_results("unstack", node.x, axis=axis)
    if lengths is not None and lengths.ndim == 1:
        return pieces(node, axis, lengths.tolist())
    length = 1 if lengths is None else lengths.item()
    return pieces(node, axis, [length for _ in range(0, node.x.shape[axis], length)])


def eye_like(node: Node) -> Tensor:
    node.take("dtype")
    k, (rows, columns) = node.take("k", 0), node.x.shape
    if k == 0 and rows == columns:
        ones = node.opx("eye", n=rows)
    else:
        ones = node.opx("tril", node.opx("triu", node.opx("ones_like", node.x), k=k), k=k)
    return node.opx.astype(ones, node.output_dtypes[0])


def trilu(node: Node) -> Tensor:
    (k,) = node.integers(1) or [0]
    return node.opx("triu" if node.take("upper", 1) else "tril", node.x, k=k)


def padded(
    node: Node, widths: dict[int, tuple[int, int]], mode: str = "constant", value: Option = 0
) -> Tensor:
    """`widths` has a pair for some axes. `pad` refuses a negative width, so `slice` does the cropping."""
    pairs = [widths.get(axis, widths.get(axis - node.x.ndim, (0, 0))) for axis in range(node.x.ndim)]

    def grow(x: Tensor) -> Tensor:
        return node.opx(
            "pad", x, widths=[max(width, 0) for pair in pairs for width in pair], mode=mode, value=value
        )

    def crop(x: Tensor) -> Tensor:
        for axis, (before, after) in enumerate(pairs):
            if min(before, after) < 0:
                x = node.opx("slice", x, axis=axis, range=[max(-before, 0), x.shape[axis] + min(after, 0), 1])
        return x

    # A constant border may itself be cropped, while the other modes copy only from what is kept.
    return crop(grow(node.x)) if mode == "constant" else grow(crop(node.x))


def pad(node: Node) -> Tensor:
    pads, value, axes = node.integers(1) or [], node.optional(2), node.integers(3) or range(node.x.ndim)
    widths = {axis: (pads[i], pads[len(axes) + i]) for i, axis in enumerate(axes)}
    return padded(node, widths, node.take("mode", "constant"), 0 if value is None else value.item())


def center_crop_pad(node: Node) -> Tensor:
    widths = {}
    for axis, extent in zip(node.take("axes", range(node.x.ndim)), node.integers(1) or [], strict=True):
        change = extent - node.x.shape[axis]
        before = int(change / 2)
        widths[axis] = (before, change - before)
    return padded(node, widths)


def reverse_sequence(node: Node) -> Tensor:
    batch_axis, time_axis = node.take("batch_axis", 1), node.take("time_axis", 0)
    items = node.opx.all_results("split", node.x, axis=batch_axis, parts=node.x.shape[batch_axis])
    results = []
    for item, length in zip(items, node.integers(1) or [], strict=True):
        head, tail = node.opx.all_results("split", item, axis=time_axis, indices=[length])
        results.append(
            node.opx("concatenate", node.opx("flip", head, axes=[time_axis]), tail, axis=time_axis)
        )
    return node.opx("concatenate", *results, axis=batch_axis)


SHAPE_TRANSLATIONS: dict[str, Translation] = {
    "CenterCropPad": center_crop_pad,
    "Concat": lambda node: node.opx("concatenate", *node.arrays, axis=node.take("axis")),
    "Expand": expand,
    "EyeLike": eye_like,
    "Flatten": flatten,
    "Pad": pad,
    "Reshape": reshape,
    "ReverseSequence": reverse_sequence,
    "Slice": slices,
    "Split": split,
    "SplitToSequence": split_to_sequence,
    "Squeeze": lambda node: node.opx("squeeze", node.x, axes=node.integers(1) or []),
    "Tile": lambda node: node.opx("tile", node.x, reps=node.integers(1) or []),
    "Transpose": transpose,
    "Trilu": trilu,
    "Unsqueeze": unsqueeze,
}
