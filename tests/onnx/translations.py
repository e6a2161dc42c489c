"""How each ONNX op that opx shares is written in opx. NumPy only rearranges operands; opx computes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from opx_process import Option, Opx, Tensor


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

NUMPYS_STREAM = "the expected values come from NumPy's random stream"


def plain(op: str) -> Translation:
    return lambda node: node.opx(op, *node.arrays)


def folded(op: str) -> Translation:
    return lambda node: reduce(lambda x, y: node.opx(op, x, y), node.arrays[1:], node.opx("copy", node.x))


def with_alpha(op: str, default: float) -> Translation:
    return lambda node: node.opx(op, node.x, alpha=node.take("alpha", default))


def with_fixed_constants(op: str, **constants: float) -> Translation:
    def translate(node: Node) -> Tensor:
        if any(node.take(name, value) != value for name, value in constants.items()):
            raise LeftOutError(f"`{op}` has fixed constants, and the case sets others")
        return node.opx(op, node.x)

    return translate


def gelu(node: Node) -> Tensor:
    if node.take("approximate") != "tanh":
        raise LeftOutError("opx has ND4J's two approximations of GELU, and not the form with `erf`")
    return node.opx("precise_gelu", node.x)


def power(node: Node) -> Tensor:
    x, y = node.arrays
    if x.dtype == y.dtype:
        return node.opx("power", x, y)
    wide = [node.opx("astype", array, dtype="f64") for array in (x, y)]
    return node.opx.astype(node.opx("power", *wide), x.dtype)


def is_inf(node: Node) -> Tensor:
    infinite = node.opx("isinf", node.x)
    for attribute, other_sign in (("detect_negative", "is_positive"), ("detect_positive", "is_negative")):
        if not node.take(attribute, 1):
            infinite = node.opx("logical_and", infinite, node.opx(other_sign, node.x))
    return infinite


def clip(node: Node) -> Tensor:
    low, high = node.optional(1), node.optional(2)
    integers = np.iinfo(node.x.dtype) if node.x.dtype.kind in "iu" else None
    bounds: dict[str, Option] = {}
    if low is None:
        bounds["low"] = integers.min if integers else -np.inf
    if high is None:
        bounds["high"] = integers.max if integers else np.inf
    return node.opx("clip", *node.arrays, **bounds)


def cast(node: Node) -> Tensor:
    node.take("to")
    return node.opx.astype(node.x, node.output_dtypes[0])


def reduction(op: str, then: str | None = None) -> Translation:
    def translate(node: Node) -> Tensor:
        axes = node.integers(1) or node.take("axes") or []
        if not node.take("noop_with_empty_axes", 0) and not axes:
            axes = list(range(node.x.ndim))
        if op in ("max", "min") and any(node.x.shape[axis] == 0 for axis in axes):
            raise LeftOutError("`max` and `min` of nothing are a `ShapeError`, as in NumPy")
        result = node.opx(op, node.x, axes=axes, keep_dims=bool(node.take("keepdims", 1)))
        return node.narrowed(node.opx(then, result) if then else result)

    return translate


def global_pool(op: str) -> Translation:
    def translate(node: Node) -> Tensor:
        options = {"p": node.take("p", 2)} if op == "norm_p" else {}
        return node.opx(op, node.x, axes=list(range(2, node.x.ndim)), keep_dims=True, **options)

    return translate


def position(op: str) -> Translation:
    def translate(node: Node) -> Tensor:
        axis, from_the_end = node.take("axis", 0), node.take("select_last_index", 0)
        x = np.flip(node.x, axis) if from_the_end else node.x
        found = node.opx(op, x, axes=[axis], keep_dims=bool(node.take("keepdims", 1)))
        return node.opx("subtract", found, x=x.shape[axis] - 1) if from_the_end else found

    return translate


def along_last_axis(op: str) -> Translation:
    return lambda node: node.opx(op, node.x, axes=[node.take("axis", -1)])


def scan(op: str) -> Translation:
    def translate(node: Node) -> Tensor:
        flags = {name: bool(node.take(name, 0)) for name in ("exclusive", "reverse")}
        return node.narrowed(node.opx(op, node.x, axis=int(node.arrays[1].item()), **flags))

    return translate


def product(
    node: Node, a: Tensor, b: Tensor, bias: Tensor | None = None, alpha: float = 1, beta: float = 0
) -> Tensor:
    """A vector stands for a row on the left, and for a column on the right."""
    added = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
    a, b = a[None, :] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    options: dict[str, Option] = {"alpha": alpha}
    if bias is not None:
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        options |= {"beta": beta, "out": np.broadcast_to(bias, shape)}
    return node.opx("linalg.gemm", a, b, **options).squeeze(added)


def gemm(node: Node) -> Tensor:
    a, b = node.arrays[:2]
    a = a.swapaxes(-1, -2) if node.take("transA", 0) else a
    b = b.swapaxes(-1, -2) if node.take("transB", 0) else b
    return product(node, a, b, node.optional(2), node.take("alpha", 1.0), node.take("beta", 1.0))


def compress(node: Node) -> Tensor:
    x, mask = node.arrays
    axis = node.take("axis")
    if axis is None:
        return node.opx("extract", mask, x.ravel()[: mask.size])
    return node.opx("take", x, node.opx("nonzero", mask), axis=axis)


def split_to_sequence(node: Node) -> list[Tensor]:
    if node.optional(1) is not None or node.take("keepdims", 1):
        raise LeftOutError("`tear` splits into single slices, and drops the axis")
    axis = node.take("axis", 0) % node.x.ndim
    return node.opx.all_results("tear", node.x, axes=[other for other in range(node.x.ndim) if other != axis])


def dropout(node: Node) -> Tensor:
    node.take("seed")
    node.take("ratio")
    ratio, training = node.optional(1), node.optional(2)
    if training is not None and training.item() and (ratio is None or ratio.item() != 0):
        raise LeftOutError(NUMPYS_STREAM)
    if len(node.output_dtypes) > 1:
        raise LeftOutError("opx's dropout doesn't give its mask")
    return node.opx("dropout_inverted", node.x, keep=1)


def bernoulli(_: Node) -> Tensor:
    raise LeftOutError(NUMPYS_STREAM)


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


def eye_like(node: Node) -> Tensor:
    node.take("dtype")
    if node.take("k", 0) != 0 or node.x.shape[0] != node.x.shape[1]:
        raise LeftOutError("`eye` is square, with ones on the main diagonal")
    return node.opx.astype(node.opx("eye", n=node.x.shape[0]), node.output_dtypes[0])


def expand(node: Node) -> Tensor:
    return node.opx(
        "broadcast_to", node.x, shape=list(np.broadcast_shapes(node.x.shape, node.integers(1) or []))
    )


SAME_NAME = (
    "Abs Add Ceil Cos Cosh Equal Erf Exp Expm1 Floor Greater IsNaN Less Log Log1p Mish Reciprocal Relu"
)
SAME_NAME += " Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh Where"
RENAMED = {
    "Acos": "arccos",
    "Acosh": "arccosh",
    "And": "logical_and",
    "Asin": "arcsin",
    "Asinh": "arcsinh",
    "Atan": "arctan",
    "Atanh": "arctanh",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_not",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Div": "divide",
    "GreaterOrEqual": "greater_equal",
    "Identity": "copy",
    "LessOrEqual": "less_equal",
    "Mul": "multiply",
    "Neg": "negative",
    "Not": "logical_not",
    "Or": "logical_or",
    "Range": "arange",
    "Sub": "subtract",
    "Xor": "logical_xor",
}

TRANSLATIONS: dict[str, Translation] = {
    **{name: plain(name.lower()) for name in SAME_NAME.split()},
    **{name: plain(op) for name, op in RENAMED.items()},
    "ArgMax": position("argmax"),
    "ArgMin": position("argmin"),
    "Bernoulli": bernoulli,
    "Binarizer": lambda node: node.opx("step", node.x, cutoff=node.take("threshold", 0.0)),
    "BitShift": lambda node: node.opx(node.take("direction").lower() + "_shift", *node.arrays),
    "Cast": cast,
    "CastLike": cast,
    "Clip": clip,
    "Compress": compress,
    "Concat": lambda node: node.opx("concatenate", *node.arrays, axis=node.take("axis")),
    "ConstantOfShape": lambda node: node.opx("full", node.take("value"), shape=node.integers(0) or []),
    "CumProd": scan("cumprod"),
    "CumSum": scan("cumsum"),
    "Dropout": dropout,
    "Elu": with_alpha("elu", 1.0),
    "Expand": expand,
    "EyeLike": eye_like,
    "Gather": lambda node: node.opx("take", *node.arrays, axis=node.take("axis", 0)),
    "Gelu": gelu,
    "Gemm": gemm,
    "GlobalAveragePool": global_pool("mean"),
    "GlobalLpPool": global_pool("norm_p"),
    "GlobalMaxPool": global_pool("max"),
    "HardSigmoid": with_fixed_constants("hard_sigmoid", alpha=0.2, beta=0.5),
    "IsInf": is_inf,
    "LeakyRelu": with_alpha("leaky_relu", 0.01),
    "LogSoftmax": along_last_axis("log_softmax"),
    "MatMul": lambda node: product(node, node.arrays[0], node.arrays[1]),
    "Max": folded("maximum"),
    "Mean": lambda node: node.opx("mean", node.opx("stack", *node.arrays), axes=[0]),
    "Min": folded("minimum"),
    "Mod": lambda node: node.opx("fmod" if node.take("fmod", 0) else "remainder", *node.arrays),
    "NonZero": lambda node: node.opx("stack", *node.opx.all_results("nonzero", node.x)),
    "Pow": power,
    "ReduceL1": reduction("norm1"),
    "ReduceL2": reduction("norm2"),
    "ReduceLogSum": reduction("sum", then="log"),
    "ReduceLogSumExp": reduction("logsumexp"),
    "ReduceMax": reduction("max"),
    "ReduceMean": reduction("mean"),
    "ReduceMin": reduction("min"),
    "ReduceProd": reduction("prod"),
    "ReduceSum": reduction("sum"),
    "ReduceSumSquare": reduction("squared_norm"),
    "Reshape": reshape,
    "Selu": with_fixed_constants("selu", alpha=1.6732632423543773, gamma=1.0507009873554805),
    "Slice": slices,
    "Softmax": along_last_axis("softmax"),
    "SplitToSequence": split_to_sequence,
    "Sum": folded("add"),
    "Swish": with_fixed_constants("swish", alpha=1.0),
    "Transpose": lambda node: node.opx(
        "permute", node.x, axes=node.take("perm", list(range(node.x.ndim))[::-1])
    ),
}
