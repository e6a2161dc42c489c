#pragma once

// Random arrays and dropout. An element depends on the generator's seed and counter and on its own row-major
// index, and has the same bits on any device, instruction set, layout and thread count.
//
// `out` must have the result's shape. Left out, `dtype` and `device` are its, else the defaults. A parameter
// out of its range is a `ConfigError`.

#include <optional>
#include <utility>

#include "opx/array.hpp"
#include "opx/generator.hpp"

namespace opx {

/// One probability for all elements, or a float array of them, which broadcasts to the result.
class Probability {
 public:
  template <Number T>
  Probability(const T& number) : number_(number) {}
  Probability(Array array) : array_(std::move(array)) {}

  /// Nothing for an array.
  [[nodiscard]] const std::optional<Scalar>& number() const { return number_; }
  [[nodiscard]] const Array& array() const { return array_; }

 private:
  std::optional<Scalar> number_;
  Array array_;
};

struct UniformOptions {
  Scalar low = 0;
  Scalar high = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

/// From `low` up to, and never at, `high`, both rounded to the dtype. If they are equal, that value.
OPX_API Array uniform(const Dims& shape, const UniformOptions& options = {}, Site site = Site::here());

/// The mean and the standard deviation of a normal distribution.
struct NormalOptions {
  Scalar loc = 0;
  Scalar scale = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

OPX_API Array normal(const Dims& shape, const NormalOptions& options = {}, Site site = Site::here());
/// The `exp` of a normal draw.
OPX_API Array lognormal(const Dims& shape, const NormalOptions& options = {}, Site site = Site::here());
/// A normal draw, given that it lies within 2 `scale` of `loc`.
OPX_API Array truncated_normal(const Dims& shape, const NormalOptions& options = {},
                               Site site = Site::here());

struct ExponentialOptions {
  /// The mean: 1 / the rate.
  Scalar scale = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

OPX_API Array exponential(const Dims& shape, const ExponentialOptions& options = {},
                          Site site = Site::here());

struct GammaOptions {
  /// The shape parameter. The mean is `alpha * scale`.
  Scalar alpha = 1;
  Scalar scale = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

OPX_API Array gamma(const Dims& shape, const GammaOptions& options = {}, Site site = Site::here());

struct BernoulliOptions {
  Probability p = 0.5;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

/// 1 with probability `p`, else 0. The dtype is `bool` unless given.
OPX_API Array bernoulli(const Dims& shape, const BernoulliOptions& options = {}, Site site = Site::here());

struct BinomialOptions {
  Scalar n = 1;
  Probability p = 0.5;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

/// The successes in `n` trials. The dtype is `i64` unless given.
OPX_API Array binomial(const Dims& shape, const BinomialOptions& options = {}, Site site = Site::here());

struct PoissonOptions {
  /// The mean.
  Scalar lam = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

/// The dtype is `i64` unless given.
OPX_API Array poisson(const Dims& shape, const PoissonOptions& options = {}, Site site = Site::here());

struct RandintOptions {
  Scalar low = 0;
  /// It must be given. Infinity stands for 1 above the dtype's largest value.
  std::optional<Scalar> high{};
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
};

/// Integers from `low` to `high - 1`. The dtype is `i64` unless given.
OPX_API Array randint(const Dims& shape, const RandintOptions& options = {}, Site site = Site::here());

struct ChoiceOptions {
  /// A float vector of x's length that sums to 1. Left out, all elements are equally likely.
  Array p{};
  Generator generator{};
  Array out{};
};

/// Draws elements of the vector x, with replacement.
OPX_API Array choice(const Array& x, const Dims& shape, const ChoiceOptions& options = {},
                     Site site = Site::here());

struct DropoutOptions {
  /// The probability that an element is kept.
  Scalar keep = 0.5;
  Generator generator{};
  Array out{};
};

/// x where `bernoulli` with `p = keep` would be 1, else 0.
OPX_API Array dropout(const Array& x, const DropoutOptions& options = {}, Site site = Site::here());
/// The same, divided by `keep`, so that the mean stays.
OPX_API Array dropout_inverted(const Array& x, const DropoutOptions& options = {}, Site site = Site::here());

struct AlphaDropoutOptions {
  Scalar keep = 0.5;
  /// Left out, these two are such that a mean of 0 and a variance of 1 stay.
  std::optional<Scalar> a{};
  std::optional<Scalar> b{};
  /// Unless given, the lower limit of `selu`.
  Scalar alpha_prime = -1.7580993408473766;
  Generator generator{};
  Array out{};
};

/// `a * x + b` where an element is kept, else `a * alpha_prime + b`.
OPX_API Array alpha_dropout(const Array& x, const AlphaDropoutOptions& options = {},
                            Site site = Site::here());

struct ProbabilisticMergeOptions {
  Scalar p = 0.5;
  Generator generator{};
  Array out{};
};

/// y with probability `p`, else x. The two broadcast.
OPX_API Array probabilistic_merge(const Array& x, const Array& y,
                                  const ProbabilisticMergeOptions& options = {}, Site site = Site::here());

}  // namespace opx
