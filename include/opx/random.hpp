#pragma once

// A random element depends on the generator's seed and counter and on its own row-major index, and has the
// same bits on any device, instruction set, layout and thread count.
//
// `out` must have the result's shape. Unless they are given, `dtype` and `device` are those of `out`, or else
// the defaults. A parameter out of its range is a `ConfigError`.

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

  /// Returns nothing if the probabilities are an array.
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
  OPX_FIELDS(low, high, generator, dtype, order, device, out)
};

/// Draws from [low, high), with both bounds rounded to the dtype. If they are equal, it gives that value.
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
  OPX_FIELDS(loc, scale, generator, dtype, order, device, out)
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
  OPX_FIELDS(scale, generator, dtype, order, device, out)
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
  OPX_FIELDS(alpha, scale, generator, dtype, order, device, out)
};

OPX_API Array gamma(const Dims& shape, const GammaOptions& options = {}, Site site = Site::here());

struct BernoulliOptions {
  Probability p = 0.5;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(p, generator, dtype, order, device, out)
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
  OPX_FIELDS(n, p, generator, dtype, order, device, out)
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
  OPX_FIELDS(lam, generator, dtype, order, device, out)
};

/// The dtype is `i64` unless given.
OPX_API Array poisson(const Dims& shape, const PoissonOptions& options = {}, Site site = Site::here());

struct RandintOptions {
  Scalar low = 0;
  /// This bound is required. Infinity stands for 1 above the dtype's largest value.
  std::optional<Scalar> high{};
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(low, high, generator, dtype, order, device, out)
};

/// Integers from `low` to `high - 1`. The dtype is `i64` unless given.
OPX_API Array randint(const Dims& shape, const RandintOptions& options = {}, Site site = Site::here());

struct ChoiceOptions {
  /// A float vector of x's length that sums to 1. By default, all elements are equally likely.
  Array p{};
  Generator generator{};
  Array out{};
  OPX_FIELDS(p, generator, out)
};

/// Draws elements of the vector x, with replacement.
OPX_API Array choice(const Array& x, const Dims& shape, const ChoiceOptions& options = {},
                     Site site = Site::here());

struct DropoutOptions {
  /// The probability that an element is kept.
  Scalar keep = 0.5;
  Generator generator{};
  Array out{};
  OPX_FIELDS(keep, generator, out)
};

/// x where `bernoulli` with `p = keep` would be 1, else 0.
OPX_API Array dropout(const Array& x, const DropoutOptions& options = {}, Site site = Site::here());
/// Acts as `dropout`, and divides by `keep` to preserve the mean.
OPX_API Array dropout_inverted(const Array& x, const DropoutOptions& options = {}, Site site = Site::here());

struct AlphaDropoutOptions {
  Scalar keep = 0.5;
  /// By default, `a` and `b` preserve a mean of 0 and a variance of 1.
  std::optional<Scalar> a{};
  std::optional<Scalar> b{};
  /// The default is the lower limit of `selu`.
  Scalar alpha_prime = -1.7580993408473766;
  Generator generator{};
  Array out{};
  OPX_FIELDS(keep, a, b, alpha_prime, generator, out)
};

/// `a * x + b` where an element is kept, else `a * alpha_prime + b`.
OPX_API Array alpha_dropout(const Array& x, const AlphaDropoutOptions& options = {},
                            Site site = Site::here());

struct ProbabilisticMergeOptions {
  Scalar p = 0.5;
  Generator generator{};
  Array out{};
  OPX_FIELDS(p, generator, out)
};

/// y with probability `p`, else x. The two broadcast.
OPX_API Array probabilistic_merge(const Array& x, const Array& y,
                                  const ProbabilisticMergeOptions& options = {}, Site site = Site::here());

}  // namespace opx
