#include "plain_models.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <string>

namespace bench {
namespace {

using opx::Array;
using opx::linalg::gemm;

Array additive_mask(const Array& takes_part) {
  return opx::where(takes_part, 0, -std::numeric_limits<float>::infinity());
}

Array plain_norm(const Array& x, const opx::NamedArrays& weights, const std::string& name, double epsilon) {
  const Array mean = opx::mean(x, {.axes = {-1}, .keep_dims = true});
  const Array variance = opx::var(x, {.axes = {-1}, .keep_dims = true, .ddof = 0});
  return (x - mean) / opx::sqrt(variance + epsilon) * weights[name + ".weight"] + weights[name + ".bias"];
}

Array plain_attention(const Array& q, const Array& k, const Array& v, const Array& mask) {
  const Array scores = gemm(q, k.swapaxes(-1, -2), {.alpha = 1 / std::sqrt(q.shape()[q.rank() - 1])});
  return gemm(opx::softmax(scores + mask, {.axes = {-1}}), v);
}

}  // namespace

Array plain_forward(const example::Encoder& encoder, const Array& ids) {
  using example::Encoder;
  const opx::NamedArrays& weights = encoder.weights;
  const auto dense = [&](const Array& x, const std::string& name) {
    return gemm(x, weights[name + ".weight"].transpose()) + weights[name + ".bias"];
  };
  const std::int64_t batch = ids.shape()[0], tokens = ids.shape()[1];
  const Array mask = additive_mask((ids != Encoder::padding).reshape({batch, 1, 1, tokens}));
  Array x = opx::take(weights["embeddings.word_embeddings.weight"], ids, {.axis = 0});
  x += weights["embeddings.token_type_embeddings.weight"][0];
  x += weights["embeddings.position_embeddings.weight"].slice(0, {.stop = tokens});
  x = plain_norm(x.reshape({batch * tokens, -1}), weights, "embeddings.LayerNorm", 1e-12);
  for (int i = 0; i < Encoder::layers; ++i) {
    const std::string layer = "encoder.layer." + std::to_string(i) + ".";
    const auto by_head = [&](const char* name) {
      return dense(x, layer + "attention.self." + name)
          .reshape({batch, tokens, Encoder::heads, -1})
          .swapaxes(1, 2);
    };
    const Array mixed = plain_attention(by_head("query"), by_head("key"), by_head("value"), mask);
    x += dense(mixed.swapaxes(1, 2).reshape(x.shape()), layer + "attention.output.dense");
    x = plain_norm(x, weights, layer + "attention.output.LayerNorm", 1e-12);
    const Array wide = dense(x, layer + "intermediate.dense");
    x += dense(wide * 0.5 * (1 + opx::erf(wide * (1 / std::numbers::sqrt2))), layer + "output.dense");
    x = plain_norm(x, weights, layer + "output.LayerNorm", 1e-12);
  }
  return x.reshape({batch, tokens, -1});
}

Array plain_forward(example::Decoder& decoder, const Array& ids) {
  using example::Decoder;
  const opx::NamedArrays& weights = decoder.weights;
  const auto dense = [&](const Array& x, const std::string& name) {
    return gemm(x, weights[name + ".weight"]) + weights[name + ".bias"];
  };
  const std::int64_t start = decoder.length, stop = start + ids.size();
  const Array mask = additive_mask(opx::arange(start, stop).expand_dims(1) >= opx::arange(stop));
  const Array embeddings = weights["transformer.wte.weight"];
  Array x =
      opx::take(embeddings, ids, {.axis = 0}) + weights["transformer.wpe.weight"].slice(0, {start, stop});
  for (int i = 0; i < Decoder::layers; ++i) {
    const std::string layer = "transformer.h." + std::to_string(i) + ".";
    const Array projected = dense(plain_norm(x, weights, layer + "ln_1", 1e-5), layer + "attn.c_attn");
    const Array qkv = projected.reshape({ids.size(), 3, Decoder::heads, -1}).permute({1, 2, 0, 3});
    const Array kv = decoder.cache[i].slice(2, {.stop = stop});
    kv.slice(2, {.start = start}).assign(qkv.slice(0, {.start = 1}));
    const Array mixed = plain_attention(qkv[0], kv[0], kv[1], mask);
    x += dense(mixed.swapaxes(0, 1).reshape(x.shape()), layer + "attn.c_proj");
    const Array wide = dense(plain_norm(x, weights, layer + "ln_2", 1e-5), layer + "mlp.c_fc");
    const Array inner = std::sqrt(2 / std::numbers::pi) * (wide + 0.044715 * wide * wide * wide);
    x += dense(wide * 0.5 * (1 + opx::tanh(inner)), layer + "mlp.c_proj");
  }
  decoder.length = stop;
  return opx::linalg::gemv(embeddings, plain_norm(x[-1], weights, "transformer.ln_f", 1e-5));
}

}  // namespace bench
