#pragma once

/// @file
/// Activations, elementwise losses and `softmax`. The layers of a transformer are in `opx/layers.hpp`.
///
/// These ops take `f16`, `bf16`, `f32` and `f64`, and `relu`, `relu6` and `step` also take integers. All but
/// `softmax` and `log_softmax` are elementwise. The result has the shape and dtype of the operands. Where
/// there are several operands, they broadcast, and any may be a number as long as one is an array. At an
/// infinity, an activation gives its limit.

#include <cstdint>

#include "opx/operands.hpp"

namespace opx {

/// The options of `relu`, `relu6` and `step`.
struct CutoffOptions {
  Scalar cutoff = 0;
  Array out{};
  OPX_FIELDS(cutoff, out)
};

/// The options of `leaky_relu`.
struct LeakyReluOptions {
  /// The slope below 0.
  Scalar alpha = 0.01;
  Array out{};
  OPX_FIELDS(alpha, out)
};

/// The options of `elu`.
struct EluOptions {
  /// The result tends to `-alpha` as `x` falls.
  Scalar alpha = 1;
  Array out{};
  OPX_FIELDS(alpha, out)
};

/// The approximations of `gelu`. `execute` also takes these names as strings.
enum class Gelu : std::uint8_t {
  /// The exact formula, by `erf`.
  none,
  /// The formula of `precise_gelu`, which PyTorch and ONNX offer.
  tanh,
  /// `x * sigmoid(1.702 * x)`, which is ND4J's `GELU`.
  sigmoid,
};

template <>
inline constexpr auto detail::words_of<Gelu> = std::array{"none", "tanh", "sigmoid"};

/// The options of `gelu`.
struct GeluOptions {
  Array out{};
  Gelu approximate = Gelu::none;
  OPX_FIELDS(out, approximate)
};

/// The options of `softmax` and `log_softmax`.
struct SoftmaxOptions {
  /// The axes to normalise over. The default is all of them, so pass `{-1}` to treat each row separately.
  Axes axes{};
  Array out{};
  OPX_FIELDS(axes, out)
};

/// Returns `1 / (1 + exp(-x))`.
OPX_API Array sigmoid(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `log(sigmoid(x))`.
OPX_API Array log_sigmoid(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `0.2 * x + 0.5`, clipped to the range from 0 to 1.
OPX_API Array hard_sigmoid(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `log(1 + exp(x))`.
OPX_API Array softplus(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `x / (1 + abs(x))`.
OPX_API Array softsign(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `x * sigmoid(x)`, which PyTorch calls `silu`.
OPX_API Array swish(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `x * tanh(softplus(x))`.
OPX_API Array mish(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `x / 2 * (1 + erf(x / sqrt(2)))`, or the approximation that `approximate` names.
OPX_API Array gelu(const Array& x, const GeluOptions& options = {}, Site site = Site::here());

/// Returns `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`. Despite its name, which is ND4J's, this
/// is an approximation of `gelu`.
OPX_API Array precise_gelu(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `x` clipped to the range from -1 to 1.
OPX_API Array hard_tanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `maximum(0, tanh(x))`.
OPX_API Array rectified_tanh(const Array& x, const ElementwiseOptions& options = {},
                             Site site = Site::here());

/// Returns a rational approximation of `1.7159 * tanh(2 * x / 3)`.
OPX_API Array rational_tanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `maximum(x, cutoff)`.
OPX_API Array relu(const Array& x, const CutoffOptions& options = {}, Site site = Site::here());

/// Returns `minimum(maximum(x, cutoff), 6)`.
OPX_API Array relu6(const Array& x, const CutoffOptions& options = {}, Site site = Site::here());

/// Returns 1 where `x` is above `cutoff`, and 0 elsewhere.
OPX_API Array step(const Array& x, const CutoffOptions& options = {}, Site site = Site::here());

/// Returns `alpha * x` where `x` is below 0, and `x` elsewhere.
OPX_API Array leaky_relu(const Array& x, const LeakyReluOptions& options = {}, Site site = Site::here());

/// Returns `alpha * expm1(x)` where `x` is below 0, and `x` elsewhere.
OPX_API Array elu(const Array& x, const EluOptions& options = {}, Site site = Site::here());

/// Returns about `1.0507 * elu(x)`, with an `alpha` of about 1.6733.
OPX_API Array selu(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns the least positive `f16` where `x` is 0 or below, and `x` elsewhere.
OPX_API Array stabilize_fp16(const Array& x, const ElementwiseOptions& options = {},
                             Site site = Site::here());

/// Returns `x`, limited so that `abs(k * x)` is at most about 3.793.
OPX_API Array stabilize(const Argument& x, const Argument& k, const ElementwiseOptions& options = {},
                        Site site = Site::here());

/// Smooths the labels `x` by the share `s`: `x * (1 - s) + s / 2`.
OPX_API Array sxe_logits_smoother(const Argument& x, const Argument& s,
                                  const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `exp(y) - x * y`, for a count `x` and the logarithm `y` of its expected value. Here 0 times -Inf
/// is 0.
OPX_API Array log_poisson_loss(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                               Site site = Site::here());

/// Returns `log_poisson_loss`, and adds `x * log(x) - x + log(2 * pi * x) / 2` where `x` is above 1.
OPX_API Array log_poisson_loss_full(const Argument& x, const Argument& y,
                                    const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `a * tanh(b * x)`.
OPX_API Array scaled_tanh(const Argument& x, const Argument& a, const Argument& b,
                          const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `x` where it lies from `low` to `high`, and `floor(x * (high - low)) + low` elsewhere. If `low` is
/// 0 and `high` is 1, that formula takes `sigmoid(x)` in place of `x`.
OPX_API Array set_range(const Argument& x, const Argument& low, const Argument& high,
                        const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `exp(x)` divided by its sum along `axes`, in the shape of `x`.
///
/// Large values don't overflow, and a -Inf gives 0. If the greatest of the values that share a sum isn't
/// finite, as in a wholly masked row, all their results are NaN.
OPX_API Array softmax(const Array& x, const SoftmaxOptions& options = {}, Site site = Site::here());

/// Returns `log(softmax(x))`, and is accurate even where the softmax itself would underflow.
OPX_API Array log_softmax(const Array& x, const SoftmaxOptions& options = {}, Site site = Site::here());

}  // namespace opx
