// This file reimplements the stream from its definition in opx/random.hpp and the papers, with the C library.
// Users store seeds, so a change that fails here breaks their programs.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "opx/opx.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test::random_model {
namespace {

using Words = std::array<std::uint32_t, 4>;
__extension__ using Wide = unsigned __int128;

Words philox(Words counter, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    if (round > 0) key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
    const std::uint64_t one = counter[0] * 0xD2511F53ULL;
    const std::uint64_t other = counter[2] * 0xCD9E8D57ULL;
    counter = {static_cast<std::uint32_t>(other >> 32U ^ counter[1] ^ key[0]),
               static_cast<std::uint32_t>(other),
               static_cast<std::uint32_t>(one >> 32U ^ counter[3] ^ key[1]), static_cast<std::uint32_t>(one)};
  }
  return counter;
}

struct Stream {
  std::uint64_t seed;
  std::uint64_t counter;
  bool is_f64;

  [[nodiscard]] Words block(std::uint64_t number) const {
    const auto low = [](std::uint64_t wide) { return static_cast<std::uint32_t>(wide); };
    return philox({low(number), low(number >> 32U), low(counter), low(counter >> 32U)},
                  {low(seed), low(seed >> 32U)});
  }
  [[nodiscard]] std::uint32_t word(std::uint64_t i) const { return block(i / 4)[i % 4]; }
  /// Returns the first or second of a block's two 53-bit uniform numbers.
  [[nodiscard]] Real wide_unit(std::uint64_t number, std::size_t half) const {
    const Words words = block(number);
    return ((words[2 * half] >> 5U) * 0x1p26L + (words[2 * half + 1] >> 6U)) * 0x1p-53L;
  }
  [[nodiscard]] Real unit(std::uint64_t i) const {
    return is_f64 ? wide_unit(i / 2, i % 2) : (word(i) >> 8U) * 0x1p-24L;
  }
  [[nodiscard]] Real exponential(std::uint64_t i) const {
    if (is_f64) return -std::log(unit(i) + 0x1p-53L);
    return -std::log(round_to(DType::f32, round_to(DType::f32, word(i) >> 1U) + 0.5L) * 0x1p-31L);
  }
  [[nodiscard]] Real normal(std::uint64_t i) const {
    const Real angle = 2 * std::numbers::pi_v<Real> * unit(i | 1U);
    return std::sqrt(2 * exponential(i - i % 2)) * (i % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }
  [[nodiscard]] bool succeeds(std::uint64_t i, Real p) const { return (word(i) + 0.5L) * 0x1p-32L < p; }
  [[nodiscard]] Real integer_below(std::uint64_t i, Wide count) const {
    const Words words = block(i);
    const Wide high = std::uint64_t{words[0]} << 32U | words[1];
    const Wide low = std::uint64_t{words[2]} << 32U | words[3];
    return static_cast<std::uint64_t>((high * count + (low * count >> 64U)) >> 64U);
  }
  /// Returns a uniform number from element i's nth block.
  [[nodiscard]] Real tried(std::uint64_t i, std::uint64_t n, std::size_t half) const {
    return wide_unit(i + (n << 56U), half);
  }
};

Real truncated_quantile(Real u) {
  const Real root_two = std::numbers::sqrt2_v<Real>;
  const Real wanted = (2 * u - 1) * std::erf(root_two);
  Real x = 0;
  for (int step = 0; step < 12; ++step)
    x -= (std::erf(x / root_two) - wanted) /
         (root_two * std::numbers::inv_sqrtpi_v<Real> * std::exp(-x * x / 2));
  return x;
}

Real gamma_draw(const Stream& stream, std::uint64_t i, Real alpha) {
  const Real d = alpha + (alpha < 1 ? 1 : 0) - 1 / 3.0L;
  for (std::uint64_t n = 0;; n += 2) {
    const Real x = std::sqrt(-2 * std::log(stream.tried(i, n, 0) + 0x1p-53L)) *
                   std::cos(2 * std::numbers::pi_v<Real> * stream.tried(i, n, 1));
    const Real v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(stream.tried(i, n + 1, 0) + 0x1p-53L) < x * x / 2 + d - d * v + d * std::log(v))
      return d * v * (alpha < 1 ? std::pow(stream.tried(i, n + 1, 1) + 0x1p-53L, 1 / alpha) : 1);
  }
}

using Masses = std::function<Real(Real)>;

Real inverted(Real u, const Masses& mass) {
  int k = 0;
  while ((u -= mass(k)) >= 0) ++k;
  return k;
}

/// Samples by transformed rejection, without the squeeze step, which only saves time.
Real rejected(const Stream& stream, std::uint64_t i, Real a, Real b, Real centre, Real height,
              const Masses& mass) {
  for (std::uint64_t n = 0;; ++n) {
    const Real u = stream.tried(i, n, 0) - 0.5L + 0x1p-54L;
    const Real us = 0.5L - std::abs(u);
    const Real k = std::floor((2 * a / us + b) * u + centre);
    if (k >= 0 && (stream.tried(i, n, 1) + 0x1p-53L) * height / (a / (us * us) + b) <= mass(k)) return k;
  }
}

Real poisson_draw(const Stream& stream, std::uint64_t i, Real lam) {
  const Masses mass = [=](Real k) { return std::exp(k * std::log(lam) - lam - std::lgamma(k + 1)); };
  if (lam < 10) return inverted(stream.tried(i, 0, 0), mass);
  const Real b = 0.931L + 2.53L * std::sqrt(lam);
  return rejected(stream, i, 0.02483L * b - 0.059L, b, lam + 0.43L, 1.1239L + 1.1328L / (b - 3.4L), mass);
}

Real binomial_draw(const Stream& stream, std::uint64_t i, Real n, Real p) {
  if (p > 0.5) return n - binomial_draw(stream, i, n, 1 - p);
  const Masses mass = [=](Real k) {
    if (k > n) return Real{0};
    return std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1)) * std::pow(p, k) *
           std::pow(1 - p, n - k);
  };
  if (n * p < 10) return inverted(stream.tried(i, 0, 0), mass);
  const Real deviation = std::sqrt(n * p * (1 - p));
  const Real b = 1.15L + 2.53L * deviation;
  return rejected(stream, i, 0.0248L * b + 0.01L * p - 0.0873L, b, n * p + 0.5L,
                  (2.83L + 5.1L / b) * deviation * mass(std::floor((n + 1) * p)), mass);
}

Shape shape_for(const Trial& trial) { return {trial.extent(3), 37}; }

/// Returns the epsilon of the dtype that the op computes in.
Real epsilon_for(const Trial& trial) {
  return epsilon_of(trial.dtype == DType::f64 ? DType::f64 : DType::f32);
}

using Element = std::function<Value(const Stream& stream, std::uint64_t index)>;

/// Runs the op from a new seed and counter, into a new array and into an `out`.
void expect_stream(Trial& trial, const std::vector<Array>& operands, Attributes attributes,
                   const Element& element, const Tolerance& tolerance = {}) {
  const Stream stream{trial.bits(), trial.bits(), trial.dtype == DType::f64};
  Tensor wanted{trial.dtype, shape_for(trial)};
  attributes.insert({{"seed", stream.seed}, {"counter", stream.counter}});
  if (operands.empty() || trial.op == "choice") attributes.emplace("shape", wanted.shape);
  if (operands.empty()) attributes.emplace("dtype", trial.dtype);
  const Array fresh = trial.run(operands, attributes).at(0);
  for (std::int64_t i = 0; i < size_of(wanted.shape); ++i) wanted.values.push_back(element(stream, i));
  trial.expect(fresh, wanted, tolerance);

  const Array out = trial.place_out(trial.dtype, wanted.shape);
  attributes.erase("dtype");
  attributes.emplace("out", out);
  trial.run(operands, attributes);
  trial.expect(out, wanted, tolerance);
}

/// Allows a draw so many epsilons of the dtype that it is computed in, and its final rounding.
Tolerance within(const Trial& trial, Real absolute, Real relative = 0) {
  return {.ulps = 0.5, .relative = relative * epsilon_for(trial), .absolute = absolute * epsilon_for(trial)};
}

void check_uniform(Trial& trial) {
  expect_stream(trial, {}, {{"low", -3}, {"high", 5}}, [&](const Stream& stream, std::uint64_t i) {
    return std::min(8 * stream.unit(i) - 3, 5 - ulp(trial.dtype, 5));
  });
}

void check_normal(Trial& trial) {
  expect_stream(
      trial, {}, {{"loc", 1}, {"scale", 2}},
      [](const Stream& stream, std::uint64_t i) { return 1 + 2 * stream.normal(i); }, within(trial, 4, 2));
}

void check_lognormal(Trial& trial) {
  expect_stream(
      trial, {}, {{"loc", -1}, {"scale", 0.5}},
      [](const Stream& stream, std::uint64_t i) { return std::exp(stream.normal(i) / 2 - 1); },
      within(trial, 0, 4));
}

void check_truncated_normal(Trial& trial) {
  expect_stream(
      trial, {}, {{"loc", 1}, {"scale", 2}},
      [](const Stream& stream, std::uint64_t i) { return 1 + 2 * truncated_quantile(stream.unit(i)); },
      within(trial, 20));
}

void check_exponential(Trial& trial) {
  expect_stream(
      trial, {}, {{"scale", 4}},
      [](const Stream& stream, std::uint64_t i) { return 4 * stream.exponential(i); }, within(trial, 0, 2));
}

void check_gamma(Trial& trial) {
  for (const double alpha : {0.5, 1.0, 30.0}) {
    expect_stream(trial, {}, {{"alpha", alpha}, {"scale", 3}},
                  [=](const Stream& stream, std::uint64_t i) { return 3 * gamma_draw(stream, i, alpha); },
                  {.ulps = 0.5, .relative = 1e-13});
  }
}

/// Checks one p, and then an array of them, which has the op's dtype if that is a float.
void check_with_probabilities(Trial& trial, Attributes attributes,
                              Real (*draw)(const Stream&, std::uint64_t, Real)) {
  attributes["p"] = 0.375;
  expect_stream(trial, {}, attributes,
                [&](const Stream& stream, std::uint64_t i) { return draw(stream, i, 0.375); });
  const Tensor p = trial.draw(floats.has(trial.dtype) ? trial.dtype : DType::f32, shape_for(trial), {0, 1});
  attributes["p"] = trial.place(p);
  expect_stream(trial, {}, attributes,
                [&](const Stream& stream, std::uint64_t i) { return draw(stream, i, p.values[i].real()); });
}

void check_bernoulli(Trial& trial) {
  check_with_probabilities(trial, {}, [](const Stream& stream, std::uint64_t i, Real p) -> Real {
    return stream.succeeds(i, p) ? 1 : 0;
  });
}

void check_binomial(Trial& trial) {
  check_with_probabilities(trial, {{"n", 60}}, [](const Stream& stream, std::uint64_t i, Real p) {
    return binomial_draw(stream, i, 60, p);
  });
}

void check_poisson(Trial& trial) {
  for (const double lam : {3.5, 10.0, 45.0})
    expect_stream(trial, {}, {{"lam", lam}},
                  [=](const Stream& stream, std::uint64_t i) { return poisson_draw(stream, i, lam); });
}

void check_randint(Trial& trial) {
  expect_stream(trial, {}, {{"low", 3}, {"high", 100}},
                [](const Stream& stream, std::uint64_t i) { return 3 + stream.integer_below(i, 97); });
  const Format& format = format_of(trial.dtype);
  for (const int left_out : {0, 5}) {
    const Real low = format.lowest + left_out;
    expect_stream(trial, {}, {{"low", scalar_for(trial.dtype, low)}, {"high", HUGE_VAL}},
                  [&](const Stream& stream, std::uint64_t i) {
                    return low + stream.integer_below(i, (Wide{1} << 8 * format.bytes) - left_out);
                  });
  }
}

void check_choice(Trial& trial) {
  const Tensor x = trial.draw({5});
  expect_stream(trial, {trial.place(x)}, {}, [&](const Stream& stream, std::uint64_t i) {
    return x.values.at(static_cast<std::size_t>(stream.integer_below(i, 5)));
  });
  const Tensor p{floats.has(trial.dtype) ? trial.dtype : DType::f64, {5}, {0, 0.5, 0.125, 0.375, 0}};
  expect_stream(trial, {trial.place(x)}, {{"p", trial.place(p)}}, [&](const Stream& stream, std::uint64_t i) {
    const Real u = stream.wide_unit(i, 0);
    return x.values[u < 0.5 ? 1 : u < 0.625 ? 2 : 3];
  });
}

void check_dropout(Trial& trial) {
  const Tensor x = trial.draw(shape_for(trial));
  const Real divisor = trial.op == "dropout" ? 1 : 0.75;
  expect_stream(trial, {trial.place(x)}, {{"keep", 0.75}}, [&](const Stream& stream, std::uint64_t i) {
    return stream.succeeds(i, 0.75) ? x.values[i] / divisor : 0;
  });
}

void check_alpha_dropout(Trial& trial) {
  const Tensor x = trial.draw(shape_for(trial));
  const auto formula = [&](Real a, Real b, Real dropped) {
    return [=, &x](const Stream& stream, std::uint64_t i) {
      return a * (stream.succeeds(i, 0.75) ? x.values[i].real() : dropped) + b;
    };
  };
  expect_stream(trial, {trial.place(x)}, {{"keep", 0.75}, {"a", 2}, {"b", -1}, {"alpha_prime", 5}},
                formula(2, -1, 5), within(trial, 0, 1));
  // The default constants are those of Klambauer and others (2017).
  const Real limit = -1.0507009873554805L * 1.6732632423543773L;
  const Real a = 1 / std::sqrt(0.75L + limit * limit * 0.75L * 0.25L);
  expect_stream(trial, {trial.place(x)}, {{"keep", 0.75}}, formula(a, -a * 0.25L * limit, limit),
                within(trial, 2, 2));
}

void check_merge(Trial& trial) {
  const Tensor x = trial.draw(shape_for(trial));
  const Tensor y = trial.draw({37});
  expect_stream(trial, {trial.place(x), trial.place(y)}, {{"p", 0.25}},
                [&](const Stream& stream, std::uint64_t i) {
                  return stream.succeeds(i, 0.25) ? y.values[i % 37] : x.values[i];
                });
}

const References random_references({{"uniform", floats, check_uniform},
                                    {"normal", floats, check_normal},
                                    {"lognormal", floats, check_lognormal},
                                    {"truncated_normal", floats, check_truncated_normal},
                                    {"exponential", floats, check_exponential},
                                    {"gamma", floats, check_gamma},
                                    {"bernoulli", reals, check_bernoulli},
                                    {"binomial", numbers, check_binomial},
                                    {"poisson", numbers, check_poisson},
                                    {"randint", integers, check_randint},
                                    {"choice", every_dtype, check_choice},
                                    {"dropout", floats, check_dropout},
                                    {"dropout_inverted", floats, check_dropout},
                                    {"alpha_dropout", floats, check_alpha_dropout},
                                    {"probabilistic_merge", floats, check_merge}});

// Random123 publishes these known answers. The sweep compares opx with this file's Philox.
TEST(RandomStream, IsPhilox) {
  EXPECT_EQ(philox({0, 0, 0, 0}, {0, 0}), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));

  EXPECT_EQ(
      randint({}, {.high = HUGE_VAL, .generator = Generator(0), .dtype = DType::u64}).item<std::uint64_t>(),
      0x6627e8d5e169c58dU);
  EXPECT_EQ(uniform({4}, {.generator = Generator(0), .dtype = DType::f32}).to_vector<float>(),
            (std::vector{0x6627e8p-24F, 0xe169c5p-24F, 0xbc57acp-24F, 0x9b00dbp-24F}));
}

TEST(RandomStream, LognormalOverflowsAndVanishesWhereExpDoes) {
  for (const auto& [dtype, scale] : {std::pair(DType::f32, 64), std::pair(DType::f64, 512)}) {
    const NormalOptions options{.scale = scale, .generator = Generator(1), .dtype = dtype};
    const Tensor got = read(lognormal({4000}, options));
    options.generator.reset(1);
    const Tensor exponents = read(normal({4000}, options));
    for (std::size_t i = 0; i < got.values.size(); ++i)
      ASSERT_EQ(mismatch(dtype, got.values[i], std::exp(exponents.values[i].real()), {.ulps = 2}), "")
          << exponents.values[i];
  }
}

}  // namespace
}  // namespace opx::test::random_model
