"""The sweep's cases, as plain data: an op, a dtype, and its operands' shapes and layouts.

Beside the ops on tables of SIZES and ROW_LENGTHS, there are products, factorisations and solves of square
matrices and of batches, a few rows against a weight in either order, and routines on tall matrices.
"""

import math
import random
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

FLOATS = ("f32", "f64")
SIZES = (1_000, 30_000, 1_000_000)
ROW_LENGTHS = (3, 10, 37, 100, 500, 2_000)
# The targets hold for cases whose largest operand has this many elements.
LEAST_SIZE = 1_000

# Their operands lie between -4 and 4, so that they take the branches that a model's values take.
SIGNED = {
    *("abs", "arctan", "cos", "cosh", "elu", "erf", "erfc", "exp", "expm1", "gelu", "leaky_relu"),
    *("log_sigmoid", "mish", "precise_gelu", "relu", "sigmoid", "sin", "sinh", "softplus", "swish", "tanh"),
}
DISTANCES = ("cosine_similarity", "dot", "euclidean_distance", "manhattan_distance")


class Operand(NamedTuple):
    shape: tuple[int, ...]
    # operands.py says what each of these words means.
    values: str = "positive"
    view: str = ""

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.shape))}]{' ' + self.view if self.view else ''}"


class Case(NamedTuple):
    kind: str
    op: str
    dtype: str
    layout: str
    operands: tuple[Operand, ...]
    axis: int = 0

    def size(self) -> int:
        return max(math.prod(operand.shape) for operand in self.operands)

    def __str__(self) -> str:
        axis = f", {self.layout}" if self.layout.startswith("axis") else ""
        return f"{self.op}: {self.dtype} {', '.join(map(str, self.operands))}{axis}"


# A layout's name, the operands, and the axis.
Form = tuple[str, tuple[Operand, ...], int]


def tables() -> Iterator[tuple[int, int]]:
    for size, length in product(SIZES, ROW_LENGTHS):
        if size >= 2 * length:
            yield math.ceil(size / length), length


def elementwise_forms(op: str, count: int) -> Iterator[Form]:
    values = ["signed" if op in SIGNED else "above one" if op == "arccosh" else "positive"] * count
    if op == "where":
        values[0] = "mask"
    for size in SIZES:
        yield "contiguous", tuple(Operand((size,), each) for each in values), 0
        yield "stepped", tuple(Operand((size,), each, "stepped") for each in values), 0
    for rows, length in tables():
        whole = tuple(Operand((rows, length), each) for each in values)
        if count > 1 or op == "copy":
            yield "transposed", (*whole[:-1], whole[-1]._replace(view="transposed")), 0
        if count > 1:
            yield "row", (whole[0], *(Operand((length,), each) for each in values[1:])), 0
            yield "column", (whole[0], *(Operand((rows, 1), each) for each in values[1:])), 0


def axis_forms(values: str) -> Iterator[Form]:
    for size in SIZES:
        yield "contiguous", (Operand((size,), values),), 0
        yield "stepped", (Operand((size,), values, "stepped"),), 0
    for shape, axis in product(tables(), (0, 1)):
        yield f"axis {axis}", (Operand(shape, values),), axis


def table_forms(op: str, op_class: str, count: int) -> Iterator[tuple[str, Form]]:
    """Yields the kind and the form of each case of an op that runs in many dtypes."""
    if op.startswith("astype") or op == "nonzero" or op.endswith("by a number"):
        kind = "copies" if op_class == "copy" else "elementwise"
        yield from ((kind, ("contiguous", (Operand((size,)),), 0)) for size in SIZES)
    elif op == "copy":
        yield from (("copies", form) for form in elementwise_forms(op, 1))
    elif op in ("take", "concatenate"):
        for layout, (x,), axis in axis_forms("positive"):
            yield "copies", (layout, (x, Operand((x.shape[axis],), "indices") if op == "take" else x), axis)
    elif op_class in ("transform", "pairwise") or op == "where":
        for form in elementwise_forms(op, count):
            yield "elementwise" if form[0] == "contiguous" else "strided and broadcast", form
    elif op == "dot":
        yield from (("reductions", ("contiguous", (Operand((size,)),) * 2, 0)) for size in SIZES)
    elif op_class in ("reduce", "statistics", "index_reduce", "match_condition") or op.startswith("cum"):
        # A long product of other values would be subnormal, which is slow and no use to anyone.
        values = "ones" if op.endswith("prod") else "positive"
        yield from (("reductions", form) for form in axis_forms(values))


def table_cases(ops: dict[str, Any]) -> Iterator[Case]:
    for op, facts in ops.items():
        forms = list(table_forms(op, facts["class"], facts["operands"]))
        for dtype in facts["dtypes"]:
            # NumPy, whose arrays all contenders share, has no bf16.
            if dtype in ("bf16", "utf8") or (op.endswith("by a number") and dtype not in FLOATS):
                continue
            for kind, form in forms:
                yield Case(kind if dtype in FLOATS else "other dtypes", op, dtype, *form)


def signed(*shape: int, view: str = "") -> Operand:
    return Operand(shape, "signed", view)


def row_calls() -> Iterator[tuple[str, Form]]:
    for rows, length in tables():
        x, weight = signed(rows, length), signed(length)
        for op, axis in product(("softmax", "log_softmax"), (0, 1)):
            yield op, (f"axis {axis}", (x,), axis)
        yield "layer_norm", ("axis 1", (x, weight, weight), 1)
        yield "rms_norm", ("axis 1", (x, weight), 1)


def distance_calls() -> Iterator[tuple[str, Form]]:
    for op, shape in product(DISTANCES, tables()):
        yield op, ("axis 1", (signed(*shape),) * 2, 1)
    for op, (n, m), length in product(DISTANCES, ((100, 100), (600, 200), (5_000, 12)), (3, 10, 37, 384)):
        yield f"{op}, all pairs", ("contiguous", (signed(n, length), signed(m, length)), 0)


def products(batch: tuple[int, ...], m: int, k: int, n: int) -> Iterator[tuple[str, Form]]:
    for view in "", "transposed":
        yield (
            "linalg.gemm",
            (view or "contiguous", (signed(*batch, m, k), signed(*batch, k, n, view=view)), 0),
        )


def square_calls(batch: tuple[int, ...], n: int) -> Iterator[tuple[str, Form]]:
    x, definite, factor = (Operand((*batch, n, n), each) for each in ("signed", "definite", "factor"))
    yield from products(batch, n, n, n)
    for op, operands in {
        "potrf": (definite,),
        "inverse": (definite,),
        "det": (definite,),
        "solve": (definite, signed(*batch, n, 1)),
        "trsm": (factor, x),
        "potrs": (factor, x),
        **({} if batch else {"gemv": (x, signed(n)), "syrk": (x,)}),
        **({} if batch or n > 100 else {"syev": (definite,), "gesvd": (x,)}),
    }.items():
        yield f"linalg.{op}", ("contiguous", operands, 0)


def matrix_calls() -> Iterator[tuple[str, Form]]:
    for n in 3, 6, 13, 20, 32, 50, 100, 300:
        yield from square_calls((), n)


def batch_calls() -> Iterator[tuple[str, Form]]:
    for count, n in (1_000, 3), (1_000, 4), (1_000, 6), (300, 13), (50, 30):
        yield from square_calls((count,), n)
    for tokens, width in (20, 32), (100, 32), (300, 64):
        yield from products((12,), tokens, width, tokens)
        yield from products((12,), tokens, tokens, width)
        yield "attention", ("contiguous", (Operand((1, 12, tokens, width)),) * 3, 0)


def few_row_calls() -> Iterator[tuple[str, Form]]:
    for rows, (k, n) in product((1, 3, 8, 20, 50), ((100, 300), (384, 1_536), (2_000, 500))):
        yield from products((), rows, k, n)
        yield "linear", ("contiguous", (signed(rows, k), signed(n, k), signed(n)), 0)


def tall_calls() -> Iterator[tuple[str, Form]]:
    for rows, n in tables():
        if rows < 10 * n:
            continue
        x, wide = signed(rows, n), signed(n, rows, view="transposed")
        yield "linalg.gemm", ("contiguous", (x, signed(n, n)), 0)
        yield "linalg.gemm", ("first transposed", (wide, x), 0)
        yield "linalg.gemv", ("contiguous", (x, signed(n)), 0)
        yield "linalg.gemv", ("first transposed", (wide, signed(rows)), 0)
        yield "linalg.syrk", ("contiguous", (x,), 0)
        yield "linalg.trsm", ("transposed", (Operand((n, n), "factor"), wide), 0)


def all_cases(ops: dict[str, Any]) -> Iterator[Case]:
    yield from table_cases(ops)
    for kind, calls in {
        "softmax and norms": row_calls,
        "distances": distance_calls,
        "square matrices": matrix_calls,
        "batches": batch_calls,
        "few rows": few_row_calls,
        "tall matrices": tall_calls,
    }.items():
        for (op, form), dtype in product(calls(), FLOATS):
            yield Case(kind, op, dtype, *form)


def sample(cases: list[Case], most: int, seed: int) -> list[Case]:
    """Draws up to `most` cases of each kind, all with the same chance."""
    kinds: dict[str, list[Case]] = {}
    for case in cases:
        kinds.setdefault(case.kind, []).append(case)
    generator = random.Random(seed)
    return [case for each in kinds.values() for case in generator.sample(each, min(most, len(each)))]
