"""The encoder and the decoder in eager PyTorch, with no modules between its fused ops."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from aligned import aligned_copy
from safetensors.torch import load_file
from torch.nn.functional import gelu, layer_norm, linear, scaled_dot_product_attention

Layer = Callable[[torch.Tensor], torch.Tensor]
# This makes a dense layer from a weight of [out, in] and a bias.
Dense = Callable[[torch.Tensor, torch.Tensor], Layer]

LAYERS, HEADS = 6, 12


def resident(weight: torch.Tensor) -> torch.Tensor:
    """A loaded tensor lies in the file's pages."""
    return torch.from_numpy(aligned_copy(weight.contiguous().view(torch.uint8).numpy())).view(weight.dtype)


def by_rows(weight: torch.Tensor, bias: torch.Tensor) -> Layer:
    return partial(linear, weight=resident(weight), bias=bias)


def by_columns(weight: torch.Tensor, bias: torch.Tensor) -> Layer:
    return partial(linear, weight=resident(weight.T).T, bias=bias)


def by_onednn(weight: torch.Tensor, bias: torch.Tensor) -> Layer:
    """oneDNN, with a weight packed in advance as torch.compile has it, is faster than MKL on some CPUs."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous())
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def norm(weights: dict[str, torch.Tensor], name: str, epsilon: float) -> Layer:
    gain, bias = weights[f"{name}.weight"].clone(), weights[f"{name}.bias"].clone()
    return partial(layer_norm, normalized_shape=gain.shape, weight=gain, bias=bias, eps=epsilon)


class Encoder:
    def __init__(self, make_dense: Dense) -> None:
        weights = load_file("model/model.safetensors")

        def dense(*names: str) -> Layer:
            return make_dense(
                *(torch.cat([weights[f"{n}.{part}"] for n in names]) for part in ("weight", "bias"))
            )

        self.words = resident(weights["embeddings.word_embeddings.weight"])
        self.positions = (
            weights["embeddings.position_embeddings.weight"]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        self.first_norm = norm(weights, "embeddings.LayerNorm", 1e-12)
        self.layers = [
            (
                dense(*(f"{layer}.attention.self.{name}" for name in ("query", "key", "value"))),
                dense(f"{layer}.attention.output.dense"),
                norm(weights, f"{layer}.attention.output.LayerNorm", 1e-12),
                dense(f"{layer}.intermediate.dense"),
                dense(f"{layer}.output.dense"),
                norm(weights, f"{layer}.output.LayerNorm", 1e-12),
            )
            for layer in (f"encoder.layer.{i}" for i in range(LAYERS))
        ]

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        batch, tokens = ids.shape
        with torch.inference_mode():
            mask = None if ids.all() else (ids != 0).view(batch, 1, 1, tokens)
            x = self.first_norm(self.words[ids].add_(self.positions[:tokens])).view(batch * tokens, -1)
            for project, merge, first_norm, widen, narrow, second_norm in self.layers:
                q, k, v = project(x).view(batch, tokens, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
                mixed = scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(x.shape)
                x = first_norm(merge(mixed).add_(x))
                x = second_norm(narrow(gelu(widen(x))).add_(x))
            return x


class Decoder:
    """With bf16 weights, it rounds each product's other operand too, since PyTorch can't mix the two."""

    def __init__(self, make_dense: Dense, dtype: torch.dtype, capacity: int) -> None:
        weights = {
            name.removeprefix("transformer."): w for name, w in load_file("model/model.safetensors").items()
        }

        def mixed(weight: torch.Tensor, bias: torch.Tensor) -> Layer:
            layer = make_dense(weight.to(dtype), bias.to(dtype, copy=True))
            return layer if dtype == torch.float32 else lambda x: layer(x.to(dtype)).float()

        def dense(name: str) -> Layer:
            return mixed(weights[f"{name}.weight"].T, weights[f"{name}.bias"])

        self.words, self.positions = weights["wte.weight"].to(dtype), weights["wpe.weight"].to(dtype)
        self.last_norm = norm(weights, "ln_f", 1e-5)
        self.logits = mixed(self.words, torch.zeros(len(self.words)))
        self.layers = [
            (
                norm(weights, f"h.{i}.ln_1", 1e-5),
                dense(f"h.{i}.attn.c_attn"),
                dense(f"h.{i}.attn.c_proj"),
                norm(weights, f"h.{i}.ln_2", 1e-5),
                dense(f"h.{i}.mlp.c_fc"),
                dense(f"h.{i}.mlp.c_proj"),
                torch.empty(2, 1, HEADS, capacity, self.words.shape[1] // HEADS),
            )
            for i in range(LAYERS)
        ]

    def forward(self, ids: torch.Tensor, start: int) -> torch.Tensor:
        """Takes the first tokens, or one token at any position."""
        stop = start + len(ids)
        with torch.inference_mode():
            x = self.words[ids].float().add_(self.positions[start:stop])
            for first_norm, project, merge, second_norm, widen, narrow, stored in self.layers:
                qkv = project(first_norm(x)).view(1, len(ids), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
                stored[..., start:stop, :] = qkv[1:]
                mixed = scaled_dot_product_attention(qkv[0], *stored[..., :stop, :], is_causal=start == 0)
                x += merge(mixed.transpose(1, 2).reshape(x.shape))
                x += narrow(gelu(widen(second_norm(x)), approximate="tanh"))
            return self.logits(self.last_norm(x[-1:]))


def dense_layers(dtype: torch.dtype) -> list[Dense]:
    """In bf16, PyTorch has a fast kernel only for weights that are stored by rows."""
    has_onednn = hasattr(torch.ops.mkldnn, "_linear_pointwise")
    if dtype == torch.float32:
        return [by_columns, by_onednn if has_onednn else by_rows]
    return [by_rows, by_onednn] if has_onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported() else [by_rows]


@cache
def encoder(make_dense: Dense) -> Encoder:
    return Encoder(make_dense)


@cache
def prompted_decoder(make_dense: Dense, dtype: torch.dtype, prompt: tuple[int, ...]) -> Decoder:
    decoder = Decoder(make_dense, dtype, len(prompt) + 1)
    decoder.forward(torch.tensor(prompt), 0)
    return decoder


def encoders(ids: torch.Tensor) -> list[tuple[Any, ...]]:
    return [(encoder(make_dense).forward, ids) for make_dense in dense_layers(torch.float32)]


def decoders(ids: torch.Tensor, dtype: torch.dtype) -> list[tuple[Any, ...]]:
    """Each call decodes the last token, with the others in the cache."""
    prompt = tuple(ids[:-1].tolist())
    return [
        (prompted_decoder(way, dtype, prompt).forward, ids[-1:], len(prompt)) for way in dense_layers(dtype)
    ]
