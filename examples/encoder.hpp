// all-MiniLM-L6-v2, a BERT encoder. encoder.cpp runs it, and the benchmarks time it.
#pragma once

#include <opx/opx.hpp>

namespace example {

using opx::Array;

struct Encoder {
  static constexpr std::int64_t layers = 6, heads = 12, positions = 512, vocabulary = 30522, padding = 0;
  opx::NamedArrays weights;

  Array dense(const Array& x, const std::string& name, opx::Activation activation = {}) const {
    return opx::linear(x, weights[name + ".weight"],
                       {.bias = weights[name + ".bias"], .activation = activation});
  }

  Array norm(const Array& x, const std::string& name) const {
    return opx::layer_norm(
        x, {.gain = weights[name + ".weight"], .bias = weights[name + ".bias"], .epsilon = 1e-12});
  }

  // Takes ids of shape [batch, tokens], and returns the last hidden state, [batch, tokens, width].
  Array forward(const Array& ids) const {
    const std::int64_t batch = ids.shape()[0], tokens = ids.shape()[1];
    const Array mask = (ids != padding).reshape({batch, 1, 1, tokens});
    Array x = opx::take(weights["embeddings.word_embeddings.weight"], ids, {.axis = 0});
    x += weights["embeddings.token_type_embeddings.weight"][0];
    x += weights["embeddings.position_embeddings.weight"].slice(0, {.stop = tokens});
    x = norm(x, "embeddings.LayerNorm");
    for (int i = 0; i < layers; ++i) {
      const std::string layer = "encoder.layer." + std::to_string(i) + ".";
      const auto by_head = [&](const char* name) {
        return dense(x, layer + "attention.self." + name).reshape({batch, tokens, heads, -1}).swapaxes(1, 2);
      };
      const Array mixed = opx::attention(by_head("query"), by_head("key"), by_head("value"), {.mask = mask});
      x += dense(mixed.swapaxes(1, 2).reshape(x.shape()), layer + "attention.output.dense");
      x = norm(x, layer + "attention.output.LayerNorm");
      x += dense(dense(x, layer + "intermediate.dense", opx::Activation::gelu), layer + "output.dense");
      x = norm(x, layer + "output.LayerNorm");
    }
    return x;
  }
};

}  // namespace example
