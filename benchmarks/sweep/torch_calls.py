"""PyTorch's ways to run each call of opx_calls.cpp. Each way takes no arguments, and gives the result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from operands import Array

Call = Callable[[], Any]

functional = torch.nn.functional

# These take the operands. An op that is in no table here has the same name in `torch`.
FUNCTIONS = {
    "conj": torch.conj_physical,
    "elu": functional.elu,
    "equal": torch.eq,
    "gelu": functional.gelu,
    "leaky_relu": functional.leaky_relu,
    "left_shift": torch.bitwise_left_shift,
    "log_sigmoid": functional.logsigmoid,
    "mish": functional.mish,
    "power": torch.pow,
    "precise_gelu": partial(functional.gelu, approximate="tanh"),
    "right_shift": torch.bitwise_right_shift,
    "rint": torch.round,
    "softplus": functional.softplus,
    "swish": functional.silu,
    "attention": functional.scaled_dot_product_attention,
    "linear": functional.linear,
    "linalg.det": torch.linalg.det,
    "linalg.gemm": torch.matmul,
    "linalg.gemv": torch.mv,
    "linalg.gesvd": torch.linalg.svdvals,
    "linalg.inverse": torch.linalg.inv,
    "linalg.potrf": torch.linalg.cholesky,
    "linalg.solve": torch.linalg.solve,
    "linalg.syev": torch.linalg.eigvalsh,
    "linalg.trsm": partial(torch.linalg.solve_triangular, upper=False),
}
# These take x and `dim`.
ALONG_AXIS = {
    name: getattr(torch, name)
    for name in (
        *("all", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum", "log_softmax"),
        *("logsumexp", "mean", "nanmean", "nansum", "prod", "softmax", "sum", "var"),
    )
} | {"max": torch.amax, "min": torch.amin, "norm2": torch.linalg.vector_norm, "stddev": torch.std}


def with_and_without(out: torch.Tensor, call: Callable[..., Any]) -> list[Call]:
    """Some functions take no `out`, and some are slower with one."""
    return [partial(call, out=out), call]


def composed(op: str, operands: list[torch.Tensor], axis: int, out: torch.Tensor) -> list[Call]:
    x, y, z = (*operands, out, out)[:3]
    ways: dict[str, list[Call]] = {
        "astype": [partial(x.to, out.dtype, copy=True)],
        "concatenate": [partial(torch.cat, [x, y], axis, out=out)],
        "copy": [partial(x.clone, memory_format=torch.contiguous_format)],
        "cosine_similarity": [partial(torch.cosine_similarity, x, y)],
        "cosine_similarity, all pairs": [
            lambda: torch.mm(functional.normalize(x), functional.normalize(y).T, out=out)
        ],
        "dot": [partial(torch.linalg.vecdot, x, y)],
        "dot, all pairs": [lambda: torch.mm(x, y.T, out=out)],
        "euclidean_distance": [lambda: torch.linalg.vector_norm(x - y, dim=1)],
        "euclidean_distance, all pairs": [partial(torch.cdist, x, y)],
        "layer_norm": [partial(torch.layer_norm, x, y.shape, y, z)],
        "linalg.potrs": [partial(torch.cholesky_solve, y, x)],
        "linalg.syrk": [lambda: x.T @ x],
        "manhattan_distance": [lambda: (x - y).abs_().sum(1)],
        "manhattan_distance, all pairs": [partial(torch.cdist, x, y, 1)],
        "nonzero": [lambda: x.nonzero()[:, 0]],
        "rms_norm": [partial(functional.rms_norm, x, y.shape, y, 1e-5)],
        "take": [partial(torch.index_select, x, axis, y, out=out)],
    }
    return ways.get("astype" if op.startswith("astype") else op, [])


def calls(op: str, operands: list[Array], axis: int, out: Array) -> list[Call]:
    tensors, target = [torch.from_numpy(operand) for operand in operands], torch.from_numpy(out)
    if ways := composed(op, tensors, axis, target):
        return ways
    if op in ALONG_AXIS:
        ways = with_and_without(target, partial(ALONG_AXIS[op], tensors[0], dim=axis))
        extreme = {"argmax": torch.max, "argmin": torch.min}.get(op)
        return [*ways, lambda: extreme(tensors[0], axis).indices] if extreme else ways
    name, _, variant = op.partition(", ")
    function = FUNCTIONS.get(name) or getattr(torch, name)
    return with_and_without(target, partial(function, *tensors, *([0.7] if variant else [])))
