"""The `encoder` example's model with seeded random weights, in NumPy and in PyTorch."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

LAYERS, HEADS, EPSILON = 6, 12, 1e-12
LAYER_NAMES = [f"encoder.layer.{i}." for i in range(LAYERS)]
PROJECTIONS = ("attention.self.query", "attention.self.key", "attention.self.value")
WORDS, POSITIONS, TYPES = (
    f"embeddings.{each}_embeddings.weight" for each in ("word", "position", "token_type")
)

# PyTorch may be missing, so its types can't be named.
Tensor: TypeAlias = Any


@dataclass(frozen=True)
class Sizes:
    width: int
    inner: int
    vocabulary: int
    positions: int


MINILM = Sizes(width=384, inner=1536, vocabulary=30522, positions=512)
# A dry run takes this one.
TINY = Sizes(width=24, inner=32, vocabulary=50, positions=3)


def random_weights(sizes: Sizes) -> dict[str, NDArray[np.float32]]:
    random = np.random.default_rng(5)

    def draw(*shape: int) -> NDArray[np.float32]:
        return random.standard_normal(shape, np.float32) / np.float32(math.sqrt(shape[-1]))

    width = sizes.width
    weights = {
        WORDS: draw(sizes.vocabulary, width),
        POSITIONS: draw(sizes.positions, width),
        TYPES: draw(2, width),
    }
    dense = dict.fromkeys((*PROJECTIONS, "attention.output.dense"), (width, width))
    dense |= {"intermediate.dense": (sizes.inner, width), "output.dense": (width, sizes.inner)}
    norms = ["embeddings.LayerNorm"]
    for layer in LAYER_NAMES:
        norms += [layer + "attention.output.LayerNorm", layer + "output.LayerNorm"]
        for name, shape in dense.items():
            weights |= {f"{layer}{name}.weight": draw(*shape), f"{layer}{name}.bias": draw(shape[0])}
    for name in norms:
        weights |= {f"{name}.weight": draw(width) + np.float32(1), f"{name}.bias": draw(width)}
    return weights


def random_ids(sizes: Sizes, batch: int, tokens: int) -> NDArray[np.int64]:
    """The last token is padding, so that the mask matters."""
    ids = np.random.default_rng(6).integers(1, sizes.vocabulary, (batch, min(tokens, sizes.positions)))
    ids[-1, -1] = 0
    return ids


def in_numpy(weights: Mapping[str, NDArray[np.float32]], ids: NDArray[np.int64]) -> NDArray[Any]:
    """Returns the last hidden state in f64, with a row for each token."""

    def dense(x: NDArray[Any], name: str) -> NDArray[Any]:
        return np.asarray(x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"])

    def norm(x: NDArray[Any], name: str) -> NDArray[Any]:
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPSILON)
        return np.asarray(standard * weights[f"{name}.weight"] + weights[f"{name}.bias"])

    x = weights[WORDS][ids].astype(float) + weights[TYPES][0] + weights[POSITIONS][: ids.shape[1]]
    x = norm(x, "embeddings.LayerNorm")
    for layer in LAYER_NAMES:
        q, k, v = (
            dense(x, layer + name).reshape(*ids.shape, HEADS, -1).swapaxes(1, 2) for name in PROJECTIONS
        )
        shares = np.exp(q @ k.swapaxes(2, 3) / math.sqrt(q.shape[-1])) * (ids != 0)[:, None, None]
        mixed = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(1, 2).reshape(x.shape)
        x = norm(x + dense(mixed, layer + "attention.output.dense"), layer + "attention.output.LayerNorm")
        wide = dense(x, layer + "intermediate.dense")
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(x + dense(wide, layer + "output.dense"), layer + "output.LayerNorm")
    return np.reshape(x, (ids.size, -1))


def in_pytorch(torch: ModuleType, weights: Mapping[str, Tensor]) -> Callable[[Tensor], Tensor]:
    """Returns the same function of the ids, from PyTorch's fused ops with no modules between them."""
    functional = torch.nn.functional

    def dense(*names: str) -> Callable[[Tensor], Tensor]:
        weight, bias = (
            torch.cat([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")
        )
        return lambda x: functional.linear(x, weight, bias)

    def norm(name: str) -> Callable[[Tensor], Tensor]:
        gain, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return lambda x: functional.layer_norm(x, gain.shape, gain, bias, EPSILON)

    words, positions = weights[WORDS], weights[POSITIONS] + weights[TYPES][0]
    first_norm = norm("embeddings.LayerNorm")
    layers = [
        (
            dense(*(layer + name for name in PROJECTIONS)),
            dense(layer + "attention.output.dense"),
            norm(layer + "attention.output.LayerNorm"),
            dense(layer + "intermediate.dense"),
            dense(layer + "output.dense"),
            norm(layer + "output.LayerNorm"),
        )
        for layer in LAYER_NAMES
    ]

    def forward(ids: Tensor) -> Tensor:
        batch, tokens = ids.shape
        mask = (ids != 0).view(batch, 1, 1, tokens)
        x = first_norm(words[ids].add_(positions[:tokens])).view(batch * tokens, -1)
        for project, merge, attention_norm, widen, narrow, output_norm in layers:
            q, k, v = project(x).view(batch, tokens, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(x.shape)
            x = attention_norm(merge(mixed).add_(x))
            x = output_norm(narrow(functional.gelu(widen(x))).add_(x))
        return x

    return forward
