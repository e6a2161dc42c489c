// distilgpt2, with a cache of keys and values. decoder.cpp runs it, and the benchmarks time it.
#pragma once

#include <opx/opx.hpp>

namespace example {

using opx::Array, opx::DType;

struct Decoder {
  static constexpr std::int64_t layers = 6, heads = 12, width = 768, positions = 1024, vocabulary = 50257;
  opx::NamedArrays weights;
  std::int64_t capacity = positions;  // The cache has room for this many tokens.
  Array cache = opx::empty({layers, 2, heads, capacity, width / heads}, {.dtype = DType::f32});
  std::int64_t length = 0;  // It holds the keys and values of this many.

  // GPT-2 stores a weight as [in, out].
  Array dense(const Array& x, const std::string& name, opx::Activation activation = {}) const {
    return opx::linear(x, weights[name + ".weight"].transpose(),
                       {.bias = weights[name + ".bias"], .activation = activation});
  }

  Array norm(const Array& x, const std::string& name) const {
    return opx::layer_norm(x, {.gain = weights[name + ".weight"], .bias = weights[name + ".bias"]});
  }

  // Takes the ids that follow those in the cache, and returns the logits of the token after them.
  Array forward(const Array& ids) {
    const std::int64_t start = length, stop = length + ids.size();
    const Array embeddings = weights["transformer.wte.weight"];
    Array x = opx::take(embeddings, ids, {.axis = 0}).astype(DType::f32);
    x += weights["transformer.wpe.weight"].slice(0, {start, stop}).astype(DType::f32);
    for (int i = 0; i < layers; ++i) {
      const std::string layer = "transformer.h." + std::to_string(i) + ".";
      const Array projected = dense(norm(x, layer + "ln_1"), layer + "attn.c_attn");
      const Array qkv = projected.reshape({ids.size(), 3, heads, -1}).permute({1, 2, 0, 3});
      const Array kv = cache[i].slice(2, {.stop = stop});
      kv.slice(2, {.start = start}).assign(qkv.slice(0, {.start = 1}));
      const Array mixed = opx::attention(qkv[0], kv[0], kv[1], {.causal = true});
      x += dense(mixed.swapaxes(0, 1).reshape(x.shape()), layer + "attn.c_proj");
      const Array wide = dense(norm(x, layer + "ln_2"), layer + "mlp.c_fc", opx::Activation::gelu_tanh);
      x += dense(wide, layer + "mlp.c_proj");
    }
    length = stop;
    return opx::linear(norm(x[-1], "transformer.ln_f"), embeddings);
  }
};

}  // namespace example
