#pragma once

/// @file
/// Random distributions, `choice` and dropout. They are not for cryptography.
///
/// An element depends on the generator's seed and counter, and on its own row-major index. Its bits are the
/// same on any thread count, layout, instruction set and device, except those of a NaN that comes from an
/// operand. A longer draw starts with the elements of a shorter one.
///
/// **Options that the ops share.**
///
/// - `generator` is the process's generator unless it is given.
/// - `out` must have the result's shape. It then gives the dtype and the device.
/// - `dtype` is otherwise the default dtype, and must be a float, unless the op's comment says otherwise.
/// - `order` is that of a new result.
/// - `device` is otherwise that of an array `p`, or else the default device.
///
/// A distribution returns an array of the given `shape`, which `execute` takes as the attribute `"shape"`.
/// Its parameters are numbers, but a `Probability` may be an array.
///
/// **Errors.** A parameter that is NaN, infinite or too large for the dtype is a `ConfigError`. So are a
/// probability outside the range from 0 to 1, and a negative `scale` or `alpha`. A draw can overflow its
/// dtype, as `lognormal` soon does in `f16`. That gives an Inf, which a panic mode finds by searching the
/// result once it is written.
///
/// **Speed.** On the CPU, `choice`, `gamma`, `poisson` and `binomial` make one element at a time, and
/// `randint` scales one at a time. The other ops are vectorised throughout. All share a large draw among the
/// threads.
///
/// **The stream.** Later releases draw the same numbers from the same seed and counter, by this definition.
///
/// A call draws blocks of four 32-bit words, numbered from 0. Block j is Philox 4x32-10. Its key is the seed,
/// and its counter is j and then the generator's counter, each of the three with its low word first. The
/// block's words are words 4j to 4j + 3 of the call.
///
/// Each element i has a fraction u, and a positive fraction v that logarithms take:
///
/// - In `f32` and the 16-bit floats, both come from word i. u is its top 24 bits over 2^24. v is
///   `(its top 31 bits + 0.5) / 2^31`, computed in `f32`.
/// - In `f64`, u is the top 27 bits of word 2i and then the top 26 bits of word 2i + 1, over 2^53. v is
///   `u + 2^-53`. So a block holds two of these 53-bit fractions.
///
/// The ops make element i as follows:
///
/// - `uniform` scales u to its range, `truncated_normal` takes the quantile at u, and `exponential` scales
///   `-log(v)`.
/// - `normal` and `lognormal` use the Box-Muller transform. The radius comes from the v of an even element,
///   and the angle from the u of the next. The even element takes the cosine, and the odd one the sine.
/// - `bernoulli`, the dropouts and `probabilistic_merge` succeed if `(word i + 0.5) / 2^32` is below the
///   probability.
/// - `randint` and `choice` read block i as a 128-bit fraction that starts with its first word, multiply it
///   by the number of values, and round down. With a `p`, `choice` takes the first element whose running sum
///   is above the first 53-bit u of block i.
/// - `gamma` reads the blocks `i + n * 2^56`, for n from 0. Each try of Marsaglia and Tsang's method takes
///   two of them.
/// - `poisson` and `binomial` read the same blocks, one for each try. They use inversion below a mean of 10,
///   and otherwise Hörmann's PTRS and BTRS. For a `p` above 0.5, `binomial` counts the failures instead.
///
/// `gamma`, `poisson` and `binomial` compute in `f64`, and the other ops compute 16-bit floats in `f32`. The
/// result is then rounded. The formulas, in `backends/formulas/random/`, have their own `log`, `exp`, `sin`
/// and `cos`. They use only `+ - * /` and `sqrt`, which are correctly rounded everywhere.

#include <optional>
#include <utility>

#include "opx/array.hpp"
#include "opx/generator.hpp"

namespace opx {

/// One probability for all elements, or a float array of them that broadcasts to the result's shape. On a
/// GPU, an op waits for the device to check such an array.
class Probability {
 public:
  /// Takes one probability for all elements.
  template <Number T>
  Probability(const T& number) : number_(number) {}
  /// Takes an array of probabilities.
  Probability(Array array) : array_(std::move(array)) {}

  /// Returns the number, or nothing if the probabilities are an array.
  [[nodiscard]] const std::optional<Scalar>& number() const { return number_; }
  /// Returns the array, or a null handle if the probability is a number.
  [[nodiscard]] const Array& array() const { return array_; }

 private:
  std::optional<Scalar> number_;
  Array array_;
};

/// The options of `uniform`.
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

/// Draws uniformly from `low` up to `high`, but never `high` itself. If the two are equal, it gives that
/// value.
///
/// Both are first rounded to the dtype. It is a `ConfigError` if `low` is above `high`, or if the two differ
/// but round to one number. Each draw is rounded too. So if the range holds few values of the dtype, `low`
/// gets half a share, and the last value gets one and a half.
OPX_API Array uniform(const Dims& shape, const UniformOptions& options = {}, Site site = Site::here());

/// The options of `normal`, `lognormal` and `truncated_normal`.
struct NormalOptions {
  /// The mean of the underlying normal distribution.
  Scalar loc = 0;
  /// The standard deviation of the underlying normal distribution.
  Scalar scale = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(loc, scale, generator, dtype, order, device, out)
};

/// Draws from a normal distribution. A draw can reach 8.57 standard deviations in `f64`, and 6.66 in the
/// other floats.
OPX_API Array normal(const Dims& shape, const NormalOptions& options = {}, Site site = Site::here());

/// Returns the `exp` of normal draws.
OPX_API Array lognormal(const Dims& shape, const NormalOptions& options = {}, Site site = Site::here());

/// Draws from a normal distribution that is cut off at `2 * scale` on each side of `loc`.
OPX_API Array truncated_normal(const Dims& shape, const NormalOptions& options = {},
                               Site site = Site::here());

/// The options of `exponential`.
struct ExponentialOptions {
  /// The mean, as in NumPy. ND4J takes its reciprocal, the rate.
  Scalar scale = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(scale, generator, dtype, order, device, out)
};

/// Draws from an exponential distribution.
OPX_API Array exponential(const Dims& shape, const ExponentialOptions& options = {},
                          Site site = Site::here());

/// The options of `gamma`.
struct GammaOptions {
  /// The shape parameter, which NumPy calls `shape`.
  Scalar alpha = 1;
  Scalar scale = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(alpha, scale, generator, dtype, order, device, out)
};

/// Draws from a gamma distribution, whose mean is `alpha * scale`.
OPX_API Array gamma(const Dims& shape, const GammaOptions& options = {}, Site site = Site::here());

/// The options of `bernoulli`.
struct BernoulliOptions {
  Probability p = 0.5;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(p, generator, dtype, order, device, out)
};

/// Draws 1 with probability `p`, and otherwise 0. `p` is rounded to a multiple of 2^-32.
///
/// The dtype is `bool` unless given, and may be any integer or float.
OPX_API Array bernoulli(const Dims& shape, const BernoulliOptions& options = {}, Site site = Site::here());

/// The options of `binomial`.
struct BinomialOptions {
  /// The number of trials. Anything but a whole number from 0 to 1e15 is a `ConfigError`.
  Scalar n = 1;
  /// The probability that a trial succeeds.
  Probability p = 0.5;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(n, p, generator, dtype, order, device, out)
};

/// Draws the number of successes in `n` trials. With `n = 1`, it resolves `p` to 2^-53, which is finer than
/// `bernoulli` does.
///
/// The dtype is `i64` unless given, and may be any integer or float. An integer dtype that can't hold `n` is
/// a `DTypeError`. For ND4J's form, in which each trial has its own `p`, sum `bernoulli` along the axis of
/// the trials.
OPX_API Array binomial(const Dims& shape, const BinomialOptions& options = {}, Site site = Site::here());

/// The options of `poisson`.
struct PoissonOptions {
  /// The mean. One outside the range from 0 to 1e15 is a `ConfigError`.
  Scalar lam = 1;
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(lam, generator, dtype, order, device, out)
};

/// Draws from a Poisson distribution.
///
/// The dtype is `i64` unless given, and may be any integer or float. An integer dtype that can't hold
/// `lam + 10 * sqrt(lam)` is a `DTypeError`. A draw that is still too large becomes the dtype's largest
/// value.
OPX_API Array poisson(const Dims& shape, const PoissonOptions& options = {}, Site site = Site::here());

/// The options of `randint`.
struct RandintOptions {
  Scalar low = 0;
  /// The number above the largest draw. Infinity stands for 1 above the dtype's largest value. It is a
  /// `ConfigError` if `high` is left out, or isn't above `low`.
  std::optional<Scalar> high{};
  Generator generator{};
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
  Array out{};
  OPX_FIELDS(low, high, generator, dtype, order, device, out)
};

/// Draws integers uniformly from `low` to `high - 1`.
///
/// The dtype is `i64` unless given, and may be any integer. One that can't hold the range is a `DTypeError`.
OPX_API Array randint(const Dims& shape, const RandintOptions& options = {}, Site site = Site::here());

/// The options of `choice`.
struct ChoiceOptions {
  /// A float vector with a probability for each element of `x`. By default, all are equally likely.
  ///
  /// It is added up on the host. A sum that is too far from 1 is a `ConfigError`. The limit is 2^-26 in
  /// `f64`, 2^-12 in `f32`, 2^-5 in `f16` and 2^-4 in `bf16`.
  Array p{};
  Generator generator{};
  Array out{};
  OPX_FIELDS(p, generator, out)
};

/// Draws elements of the vector `x`, with replacement. The result has the given `shape` and the dtype of `x`,
/// which may be any but `utf8`.
OPX_API Array choice(const Array& x, const Dims& shape, const ChoiceOptions& options = {},
                     Site site = Site::here());

/// The options of `dropout` and `dropout_inverted`.
struct DropoutOptions {
  /// The probability that an element is kept, as in ND4J. PyTorch takes that of dropping it.
  Scalar keep = 0.5;
  Generator generator{};
  Array out{};
  OPX_FIELDS(keep, generator, out)
};

/// Keeps each element of `x` with probability `keep`, and gives 0 for the others. The result has the shape
/// and the float dtype of `x`.
///
/// In every dtype, it keeps the elements for which `bernoulli` would draw 1 from the same seed, counter and
/// probability. So a backward pass needs no stored mask.
OPX_API Array dropout(const Array& x, const DropoutOptions& options = {}, Site site = Site::here());

/// Acts as `dropout`, and divides the kept elements by `keep`, which preserves the mean.
OPX_API Array dropout_inverted(const Array& x, const DropoutOptions& options = {}, Site site = Site::here());

/// The options of `alpha_dropout`.
struct AlphaDropoutOptions {
  /// The probability that an element is kept.
  Scalar keep = 0.5;
  /// The factor of the result. The defaults of `a` and `b` preserve a mean of 0 and a variance of 1.
  std::optional<Scalar> a{};
  /// The offset of the result.
  std::optional<Scalar> b{};
  /// The value that replaces a dropped element. The default is the lower limit of `selu`.
  Scalar alpha_prime = -1.7580993408473766;
  Generator generator{};
  Array out{};
  OPX_FIELDS(keep, a, b, alpha_prime, generator, out)
};

/// Applies the dropout that suits `selu`. It gives `a * x + b` where `dropout` would keep an element, and
/// `a * alpha_prime + b` elsewhere, in the shape and dtype of `x`.
OPX_API Array alpha_dropout(const Array& x, const AlphaDropoutOptions& options = {},
                            Site site = Site::here());

/// The options of `probabilistic_merge`.
struct ProbabilisticMergeOptions {
  /// The probability that an element comes from `y`.
  Scalar p = 0.5;
  Generator generator{};
  Array out{};
  OPX_FIELDS(p, generator, out)
};

/// Takes each element from `y` with probability `p`, and otherwise from `x`. The two are floats of one dtype,
/// and broadcast. It takes `y` where `bernoulli` would draw 1 from the same seed and counter.
OPX_API Array probabilistic_merge(const Array& x, const Array& y,
                                  const ProbabilisticMergeOptions& options = {}, Site site = Site::here());

}  // namespace opx
