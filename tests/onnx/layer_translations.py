"""The translations of the norms and of attention."""

from dataclasses import dataclass, replace

import numpy as np
from onnx_node import LeftOutError, Node, Translation
from opx_process import Option, Opx, Tensor


def over_last_axes(node: Node, op: str, axis: int, epsilon: float) -> Tensor:
    """opx normalises over one axis, so those from `axis` on are merged."""
    x = node.x
    vectors = {
        name: np.broadcast_to(array, x.shape[axis:]).ravel()
        for name, array in zip(("gain", "bias"), node.arrays[1:], strict=False)
    }
    return node.opx(op, x.reshape(*x.shape[:axis], -1), epsilon=epsilon, **vectors).reshape(x.shape)


def layer_normalization(node: Node) -> list[Tensor]:
    opx, axis, epsilon = node.opx, node.take("axis", -1), node.take("epsilon", 1e-5)
    axes = list(range(node.x.ndim))[axis:]
    variance = opx("var", node.x, axes=axes, keep_dims=True, ddof=0)
    return [
        over_last_axes(node, "layer_norm", axis, epsilon),
        opx("mean", node.x, axes=axes, keep_dims=True),
        opx("rsqrt", opx("add", variance, y=epsilon)),
    ]


def rms_normalization(node: Node) -> Tensor:
    return over_last_axes(node, "rms_norm", node.take("axis", -1), node.take("epsilon", 1e-5))


def by_channel_groups(node: Node, groups: int) -> Tensor:
    x, gain, bias = node.arrays
    normal = node.opx("layer_norm", x.reshape(len(x), groups, -1), epsilon=node.take("epsilon", 1e-5))
    channels = normal.reshape(*x.shape[:2], -1)
    return node.opx("affine", channels, gain[:, None], bias[:, None]).reshape(x.shape)


@dataclass(frozen=True)
class Attending:
    """The arrays are `[batch, heads, tokens, width]`, and the mask broadcasts to the scores."""

    q: Tensor
    k: Tensor
    v: Tensor
    scale: float | None
    mask: Tensor | None = None

    def first_keys(self, count: int) -> "Attending":
        mask = None if self.mask is None else self.mask[..., :count]
        return replace(self, k=self.k[:, :, :count], v=self.v[:, :, :count], mask=mask)

    def item(self, i: int) -> "Attending":
        mask = self.mask
        if mask is not None and mask.ndim == self.q.ndim and len(mask) > 1:
            mask = mask[i : i + 1]
        return replace(self, q=self.q[i : i + 1], k=self.k[i : i + 1], v=self.v[i : i + 1], mask=mask)

    def within(self, opx: Opx, triangle: str, k: int) -> "Attending":
        """Masks the scores that lie outside a triangle."""
        band = opx(triangle, opx("full", np.array(True), shape=[self.q.shape[2], self.k.shape[2]]), k=k)
        if self.mask is None:
            return replace(self, mask=band)
        if self.mask.dtype.kind == "b":
            return replace(self, mask=opx("logical_and", band, self.mask))
        return replace(self, mask=opx("where", band, self.mask, y=-np.inf))

    def result(self, opx: Opx, causal: bool = False) -> Tensor:
        """The heads that share their keys get an axis of their own, along which k and v broadcast."""
        batch, heads, queries, _ = self.q.shape
        grouped = (batch, self.k.shape[1], -1, queries)
        options: dict[str, Option] = {"causal": causal}
        if self.scale is not None:
            options["scale"] = self.scale
        if self.mask is not None:
            keys = self.k.shape[2]
            options["mask"] = np.broadcast_to(self.mask, (batch, heads, queries, keys)).reshape(
                *grouped, keys
            )
        q = self.q.reshape(*grouped, self.q.shape[3])
        return opx("attention", q, self.k[:, :, None], self.v[:, :, None], **options).reshape(
            batch, heads, queries, -1
        )


def attention(node: Node) -> Tensor | list[Tensor]:
    opx, mask, past, lengths = node.opx, node.optional(3), node.optional(4), node.integers(6)
    if node.take("softcap", 0):
        raise LeftOutError("`attention` doesn't cap its scores")
    if len(node.output_dtypes) not in (1, 3):
        raise LeftOutError("`attention` doesn't give its scores")
    causal, left, right = (
        node.take("is_causal", 0),
        node.take("left_window_size", -1),
        node.take("right_window_size", -1),
    )
    q, k, v = node.arrays[:3]
    if packed := q.ndim == 3:
        q_heads, kv_heads = node.take("q_num_heads"), node.take("kv_num_heads")
        q, k, v = (
            x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
            for x, heads in ((q, q_heads), (k, kv_heads), (v, kv_heads))
        )
    if past is not None:
        k, v = opx("concatenate", past, k, axis=2), opx("concatenate", node.arrays[-1], v, axis=2)
    whole, queries = Attending(q, k, v, node.take("scale"), mask), q.shape[2]
    if mask is not None:
        whole = whole.first_keys(mask.shape[-1])  # A short mask leaves the later keys out.

    def attend(part: Attending, start: int) -> Tensor:
        """`start` is the position of the first query among the keys."""
        if left >= 0:
            part = part.within(opx, "triu", start - left)
        if right >= 0:
            part = part.within(opx, "tril", start + right)
        if not causal:
            return part.result(opx)
        # opx aligns the last query with the last key, so that query needs a key of its own, and none after.
        if start + queries <= part.k.shape[2]:
            return part.first_keys(start + queries).result(opx, causal=True)
        return part.within(opx, "tril", start).result(opx)

    if lengths is None:
        y = attend(whole, 0 if past is None else past.shape[2])
    else:
        items = (
            attend(whole.item(i).first_keys(length), length - queries) for i, length in enumerate(lengths)
        )
        y = opx("concatenate", *items)
    if packed:
        y = y.swapaxes(1, 2).reshape(len(y), queries, -1)
    return y if past is None else [y, k, v]


def flex_attention(node: Node) -> Tensor:
    if node.take("score_mod") or node.take("prob_mod"):
        raise LeftOutError("`attention` takes no graph that changes its scores or weights")
    q, k, v = node.arrays
    return Attending(q, k, v, node.take("scale")).result(node.opx)


LAYER_TRANSLATIONS: dict[str, Translation] = {
    "Attention": attention,
    "FlexAttention": flex_attention,
    "GroupNormalization": lambda node: by_channel_groups(node, node.take("num_groups")),
    "InstanceNormalization": lambda node: by_channel_groups(node, node.x.shape[1]),
    "LayerNormalization": layer_normalization,
    "RMSNormalization": rms_normalization,
}
