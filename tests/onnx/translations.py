"""How each ONNX op that opx shares is written in opx. NumPy only rearranges operands; opx computes."""

from functools import reduce

import numpy as np
from index_translations import INDEX_TRANSLATIONS
from layer_translations import LAYER_TRANSLATIONS
from onnx_node import LeftOutError, Node, Translation
from opx_process import Option, Tensor
from shape_translations import SHAPE_TRANSLATIONS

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
    return node.opx("gelu", node.x, approximate=node.take("approximate", "none"))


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
    "Det": "linalg.det",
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
    **INDEX_TRANSLATIONS,
    **LAYER_TRANSLATIONS,
    **SHAPE_TRANSLATIONS,
    "ArgMax": position("argmax"),
    "ArgMin": position("argmin"),
    "Bernoulli": bernoulli,
    "Binarizer": lambda node: node.opx("step", node.x, cutoff=node.take("threshold", 0.0)),
    "BitShift": lambda node: node.opx(node.take("direction").lower() + "_shift", *node.arrays),
    "Cast": cast,
    "CastLike": cast,
    "Clip": clip,
    "ConstantOfShape": lambda node: node.opx("full", node.take("value"), shape=node.integers(0) or []),
    "CumProd": scan("cumprod"),
    "CumSum": scan("cumsum"),
    "Dropout": dropout,
    "Elu": with_alpha("elu", 1.0),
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
    "Selu": with_fixed_constants("selu", alpha=1.6732632423543773, gamma=1.0507009873554805),
    "Softmax": along_last_axis("softmax"),
    "Sum": folded("add"),
    "Swish": with_fixed_constants("swish", alpha=1.0),
}
