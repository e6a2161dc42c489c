#include "ops/neural/references.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace opx::test::layers {
namespace {

/// Returns the epsilon of the dtype that a layer computes in.
Real working_epsilon(DType dtype) { return epsilon_of(dtype == DType::f64 ? DType::f64 : DType::f32); }

Real activated(Activation activation, Real x) {
  switch (activation) {
    case Activation::relu: return std::max<Real>(x, 0);
    case Activation::gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<Real>);
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x)));
    case Activation::swish: return x / (1 + std::exp(-x));
    case Activation::tanh: return std::tanh(x);
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    default: return x;
  }
}

Shape with_last_two(Shape leading, std::int64_t rows, std::int64_t columns) {
  leading.insert(leading.end(), {rows, columns});
  return leading;
}

Tensor leading_of(const Shape& shape) { return {.shape = Shape(shape.begin(), shape.end() - 2)}; }

}  // namespace

void check_norm(Trial& trial, const Shape& shape, bool has_options) {
  const bool centres = trial.op == "layer_norm";
  const std::int64_t n = shape.back();
  const Tensor x = trial.draw(shape, {-4, 12});
  const Tensor gain = trial.draw({n}, {-2, 2});
  const Tensor bias = trial.draw({n}, {-2, 2});
  const double epsilon = has_options ? 0.25 : 1e-5;
  Tensor wanted = x;
  for (std::int64_t first = 0; first < size_of(shape); first += n) {
    Real mean = 0;
    Real variance = 0;
    for (std::int64_t i = 0; centres && i < n; ++i) mean += x.values[first + i].real();
    mean /= n;
    for (std::int64_t i = 0; i < n; ++i) variance += std::pow(x.values[first + i].real() - mean, 2) / n;
    for (std::int64_t i = 0; i < n; ++i) {
      Real value = (x.values[first + i].real() - mean) / std::sqrt(variance + epsilon);
      if (has_options) value = value * gain.values[i].real() + (centres ? bias.values[i].real() : 0);
      wanted.values[first + i] = value;
    }
  }
  Attributes attributes;
  if (has_options) {
    attributes = {
        {"gain", trial.place(gain)}, {"epsilon", epsilon}, {"out", trial.place_out(x.dtype, shape)}};
    if (centres) attributes["bias"] = trial.place(bias);
  }
  trial.note = to_string(Dims(shape));
  trial.expect(trial.run({trial.place(x)}, attributes).at(0), wanted, {.ulps = 0.51, .absolute = 0x1p-47L});
}

void check_linear(Trial& trial, const LinearCase& one) {
  const std::int64_t depth = one.x.back();
  const Tensor x = trial.draw(one.x, {-2, 2});
  const Tensor weight =
      trial.draw(one.weight.value_or(trial.dtype),
                 one.transposed ? Shape{depth, one.outputs} : Shape{one.outputs, depth}, {-1, 1});
  const Tensor bias = trial.draw(one.bias.value_or(trial.dtype), {one.outputs}, {-2, 2});
  Tensor wanted{x.dtype, one.x};
  wanted.shape.back() = one.outputs;
  std::vector<Tolerance> tolerances;
  for (std::int64_t at = 0; at < size_of(wanted.shape); ++at) {
    const std::int64_t column = at % one.outputs;
    Real sum = one.bias ? bias.values[column].real() : 0;
    Real magnitudes = 1 + std::abs(sum);
    for (std::int64_t i = 0; i < depth; ++i) {
      const Real term = x.values[at / one.outputs * depth + i].real() *
                        weight.values[one.transposed ? i * one.outputs + column : column * depth + i].real();
      sum += term;
      magnitudes += term < 0 ? -term : term;
    }
    wanted.values.emplace_back(activated(one.activation, sum));
    tolerances.push_back({.ulps = 0.5, .absolute = 8 * working_epsilon(x.dtype) * magnitudes});
  }
  Attributes attributes{{"activation", one.activation}};
  if (one.bias) attributes["bias"] = trial.place(bias);
  if (one.has_out) attributes["out"] = trial.place_out(x.dtype, wanted.shape);
  const Array stored = trial.place(weight);
  trial.note = to_string(Dims(one.x)) + " by " + to_string(weight.dtype) + to_string(Dims(weight.shape)) +
               ", " + detail::word_for(one.activation);
  trial.expect_each(
      trial.run({trial.place(x), one.transposed ? stored.transpose() : stored}, attributes).at(0), wanted,
      tolerances);
}

void check_attention(Trial& trial, const AttentionCase& one) {
  const std::int64_t queries = one.q.end()[-2];
  const std::int64_t keys = one.k.end()[-2];
  const std::int64_t depth = one.q.back();
  const std::int64_t columns = one.v.back();
  const Shape batch = common_shape({leading_of(one.q), leading_of(one.k), leading_of(one.v)});
  const std::array given{trial.draw(one.q, {-2, 2}), trial.draw(one.k, {-2, 2}), trial.draw(one.v, {-2, 2})};
  Tensor given_mask =
      trial.draw(one.mask_is_bool ? DType::boolean : trial.dtype, one.mask.value_or(Shape{}), {-3, 3});
  for (Value& entry : given_mask.values) {
    if (!one.mask_is_bool && floats.has(trial.dtype) && entry.real() < -1) entry = -infinity;
  }
  const Tensor q = given[0].broadcast_to(with_last_two(batch, queries, depth));
  const Tensor k = given[1].broadcast_to(with_last_two(batch, keys, depth));
  const Tensor v = given[2].broadcast_to(with_last_two(batch, keys, columns));
  const Tensor mask = given_mask.broadcast_to(with_last_two(batch, queries, keys));
  const Real scale = one.scale.value_or(1 / std::sqrt(std::max<Real>(depth, 1)));

  Tensor wanted{trial.dtype, with_last_two(batch, queries, columns)};
  for (std::int64_t row = 0; row < size_of(batch) * queries; ++row) {
    const std::int64_t first_key = row / queries * keys;
    std::vector<Real> sums(columns);
    Real total = 0;
    for (std::int64_t key = 0; key < (one.causal ? keys - queries + row % queries + 1 : keys); ++key) {
      const Real entry = mask.values[row * keys + key].real();
      Real score = !one.mask ? 0 : !one.mask_is_bool ? entry : entry != 0 ? 0 : -infinity;
      if (std::isinf(score)) continue;
      for (std::int64_t i = 0; i < depth; ++i)
        score += scale * q.values[row * depth + i].real() * k.values[(first_key + key) * depth + i].real();
      const Real weight = std::exp(score);
      total += weight;
      for (std::int64_t i = 0; i < columns; ++i)
        sums[i] += weight * v.values[(first_key + key) * columns + i].real();
    }
    for (const Real sum : sums) wanted.values.emplace_back(total > 0 ? sum / total : 0);
  }
  Attributes attributes{{"causal", one.causal}};
  if (one.mask) attributes["mask"] = trial.place(given_mask);
  if (one.scale) attributes["scale"] = *one.scale;
  if (one.has_out) attributes["out"] = trial.place_out(trial.dtype, wanted.shape);
  trial.note = to_string(Dims(one.q)) + to_string(Dims(one.k)) + to_string(Dims(one.v)) +
               (one.mask ? " mask " + to_string(Dims(*one.mask)) : "") + (one.causal ? " causal" : "");
  trial.expect(
      trial.run({trial.place(given[0]), trial.place(given[1]), trial.place(given[2])}, attributes).at(0),
      wanted, {.ulps = 0.5, .absolute = 64 * working_epsilon(trial.dtype)});
}

namespace {

void check_norms(Trial& trial) {
  check_norm(trial, {3, trial.extent(2), 37}, true);
  check_norm(trial, {trial.extent(19)}, false);
  check_norm(trial, {5, 1}, false);
}

void check_linears(Trial& trial) {
  const DType dtype = trial.dtype;
  check_linear(trial, {.x = {trial.extent(2), 7, 19}, .outputs = 5, .has_out = true});
  check_linear(trial, {.x = {19}, .outputs = trial.extent(21), .transposed = true, .bias = dtype});
  for (int code = 0; code <= static_cast<int>(Activation::sigmoid); ++code)
    check_linear(trial,
                 {.x = {2, trial.extent(5)}, .outputs = 7, .bias = dtype, .activation = Activation(code)});
  if (dtype != DType::f32) return;
  for (const DType half : {DType::f16, DType::bf16}) {
    for (const bool transposed : {false, true}) {
      check_linear(trial, {{2, trial.extent(37)}, 21, half, transposed, half});
      check_linear(trial, {{trial.extent(25), 5}, 21, half, transposed, dtype, Activation::relu, true});
    }
  }
}

void check_attentions(Trial& trial) {
  check_attention(trial, {{trial.extent(3), 5}, {19, 5}, {19, 3}});
  check_attention(trial, {{2, 3, 4, 5},
                          {3, trial.extent(6), 5},
                          {2, 1, trial.extent(6), 2},
                          Shape{2, 1, 1, trial.extent(6)},
                          true,
                          true,
                          {},
                          true});
  check_attention(
      trial, {{2, 5, trial.extent(3)}, {2, 3, trial.extent(3)}, {2, 3, 4}, Shape{5, 3}, false, true, -0.75});
}

const References layer_references({
    {"layer_norm", floats, check_norms},
    {"rms_norm", floats, check_norms},
    {"linear", floats, check_linears},
    {"attention", floats, check_attentions},
});

}  // namespace
}  // namespace opx::test::layers
