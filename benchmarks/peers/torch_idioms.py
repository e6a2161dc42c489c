"""PyTorch's ways to do each job of jobs.cpp and programs.cpp, as a function and its arguments."""

from functools import partial
from typing import Any

import torch
import torch_models
from numpy.typing import NDArray

VERSION = f"PyTorch {torch.__version__.partition('+')[0]} with {torch.backends.cpu.get_cpu_capability()}"

torch.set_grad_enabled(False)


def outliers(x: torch.Tensor) -> list[float]:
    z = x - x.mean(0)
    gram = z.T @ z / (len(x) - 1)
    deviation = gram.diagonal().sqrt()
    z /= deviation
    factor = torch.linalg.cholesky(gram / deviation.outer(deviation))
    distance = torch.linalg.vector_norm(torch.linalg.solve_triangular(factor, z.T, upper=False), dim=0)
    return [distance.argmax().item(), (distance > 9).count_nonzero().item()]


def k_means(x: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    nearest = torch.addmm(centres.square().sum(1), x, centres.T, alpha=-2).min(1).indices
    return torch.zeros_like(centres).index_add_(0, nearest, x) / nearest.bincount()[:, None]


def sums(x: torch.Tensor, axis: int, out: torch.Tensor) -> list[tuple[Any, ...]]:
    return [
        (partial(torch.sum, out=out), x, axis),
        (partial(torch.mv, out=out), x.T if axis == 0 else x, torch.ones(x.shape[axis])),
    ]


def scatter_adds(target: torch.Tensor, indices: torch.Tensor, values: torch.Tensor) -> list[tuple[Any, ...]]:
    ways: list[tuple[Any, ...]] = [(target.index_add_, 0, indices, values)]
    if values.dim() == 2:
        return [*ways, (target.scatter_add_, 0, indices[:, None].expand_as(values), values)]
    return [
        *ways,
        (target.scatter_add_, 0, indices, values),
        (lambda: target.add_(indices.bincount(values, len(target))),),
    ]


def idioms(job: str, *operands: NDArray[Any]) -> list[tuple[Any, ...]]:
    x, y, out = map(torch.from_numpy, operands)
    if job == "encoder":
        return torch_models.encoders(x)
    if job.startswith("decoder"):
        return torch_models.decoders(x, torch.bfloat16 if job.endswith("bf16") else torch.float32)
    if job.startswith(("sum_axis", "points_axis")):
        return sums(x, int(job[-1]), out)
    if job.startswith("scatter_add"):
        return scatter_adds(out, y, x)
    ways: dict[str, list[tuple[Any, ...]]] = {
        "add": [(partial(torch.add, out=out), x, y)],
        "add_f16": [(partial(torch.add, out=out), x, y)],
        "add_new": [(torch.add, x, y)],
        "exp": [(partial(torch.exp, out=out), x)],
        "log": [(partial(torch.log, out=out), x)],
        "tanh": [(partial(torch.tanh, out=out), x)],
        "sum": [(x.sum,)],
        "var": [(x.var,)],
        "argmax": [(x.argmax,), (lambda: x.max(0).indices,)],
        "count": [(lambda: (x > 0.5).count_nonzero(),)],
        "syrk": [(lambda: torch.mm(x, x.T, out=out),)],
        "potrf": [(torch.linalg.cholesky, x)],
        "add_transposed": [(lambda: torch.add(x, y.T, out=out),), (lambda: out.copy_(y.T).add_(x),)],
        "argmax_axis0": [(x.argmax, 0), (lambda: x.max(0).indices,)],
        "var_axis0": [(x.var, 0), (lambda: (x - x.mean(0)).square_().sum(0) / (len(x) - 1),)],
        "rank_five": [(x.sum, (0, 2, 4)), (lambda: x.sum(4).sum(2).sum(0),)],
        "outliers": [(outliers, x)],
        "softmax": [(x.softmax, 1)],
        "layer_norm": [(lambda: torch.nn.functional.layer_norm(x, x.shape[1:], y[0], y[1]),)],
        "k_means": [(k_means, x, y)],
        "sort": [(lambda: x.sort().values,)],
        "argsort": [(x.argsort,)],
        "top_k": [(lambda: x.topk(out.shape[1]).indices,)],
    }
    return ways[job.removesuffix("_rows")]
