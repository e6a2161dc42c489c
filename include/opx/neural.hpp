#pragma once

#include <cstdint>

#include "opx/operands.hpp"

namespace opx {

struct CutoffOptions {
  Scalar cutoff = 0;
  Array out{};
  OPX_FIELDS(cutoff, out)
};

struct LeakyReluOptions {
  Scalar alpha = 0.01;
  Array out{};
  OPX_FIELDS(alpha, out)
};

struct EluOptions {
  Scalar alpha = 1;
  Array out{};
  OPX_FIELDS(alpha, out)
};

/// The approximations of `gelu`. `execute` also takes their names.
enum class Gelu : std::uint8_t {
  none,
  /// The formula of `precise_gelu`, as in PyTorch and ONNX.
  tanh,
  /// x * sigmoid(1.702 * x), as in ND4J.
  sigmoid,
};

template <>
inline constexpr auto detail::words_of<Gelu> = std::array{"none", "tanh", "sigmoid"};

struct GeluOptions {
  Array out{};
  Gelu approximate = Gelu::none;
  OPX_FIELDS(out, approximate)
};

/// As everywhere, `axes` left out means all of them: ask for `{-1}` to treat each row separately.
struct SoftmaxOptions {
  Axes axes{};
  Array out{};
  OPX_FIELDS(axes, out)
};

// At an infinity, an activation gives its limit.

/// 1 / (1 + exp(-x)).
OPX_API Array sigmoid(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// log(sigmoid(x)).
OPX_API Array log_sigmoid(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// 0.2 * x + 0.5, clipped to [0, 1].
OPX_API Array hard_sigmoid(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// log(1 + exp(x)).
OPX_API Array softplus(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x / (1 + abs(x)).
OPX_API Array softsign(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x * sigmoid(x).
OPX_API Array swish(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x * tanh(softplus(x)).
OPX_API Array mish(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x / 2 * (1 + erf(x / sqrt(2))), unless an approximation is asked for.
OPX_API Array gelu(const Array& x, const GeluOptions& options = {}, Site site = Site::here());
/// x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))).
OPX_API Array precise_gelu(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x clipped to [-1, 1].
OPX_API Array hard_tanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// maximum(0, tanh(x)).
OPX_API Array rectified_tanh(const Array& x, const ElementwiseOptions& options = {},
                             Site site = Site::here());
/// A rational approximation of 1.7159 * tanh(2 * x / 3).
OPX_API Array rational_tanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// maximum(x, cutoff).
OPX_API Array relu(const Array& x, const CutoffOptions& options = {}, Site site = Site::here());
/// minimum(maximum(x, cutoff), 6).
OPX_API Array relu6(const Array& x, const CutoffOptions& options = {}, Site site = Site::here());
/// 1 where x is above cutoff, else 0.
OPX_API Array step(const Array& x, const CutoffOptions& options = {}, Site site = Site::here());
/// x, or alpha * x below 0.
OPX_API Array leaky_relu(const Array& x, const LeakyReluOptions& options = {}, Site site = Site::here());
/// x, or alpha * expm1(x) below 0.
OPX_API Array elu(const Array& x, const EluOptions& options = {}, Site site = Site::here());
/// 1.0507 * elu(x), with an alpha of 1.6733.
OPX_API Array selu(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x, or the least positive f16 where x <= 0.
OPX_API Array stabilize_fp16(const Array& x, const ElementwiseOptions& options = {},
                             Site site = Site::here());
/// x, limited so that abs(k * x) is at most 3.793.
OPX_API Array stabilize(const Argument& x, const Argument& k, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// x * (1 - s) + s / 2.
OPX_API Array sxe_logits_smoother(const Argument& x, const Argument& s,
                                  const ElementwiseOptions& options = {}, Site site = Site::here());
/// exp(y) - x * y, where 0 * -Inf is 0.
OPX_API Array log_poisson_loss(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                               Site site = Site::here());
/// log_poisson_loss, plus x * log(x) - x + log(2 * pi * x) / 2 where x is above 1.
OPX_API Array log_poisson_loss_full(const Argument& x, const Argument& y,
                                    const ElementwiseOptions& options = {}, Site site = Site::here());
/// a * tanh(b * x).
OPX_API Array scaled_tanh(const Argument& x, const Argument& a, const Argument& b,
                          const ElementwiseOptions& options = {}, Site site = Site::here());
/// x if it is in [low, high], else floor(x * (high - low)) + low, using sigmoid(x) if the range is [0, 1].
OPX_API Array set_range(const Argument& x, const Argument& low, const Argument& high,
                        const ElementwiseOptions& options = {}, Site site = Site::here());

/// exp(x) over its sum along `axes`. It is NaN throughout a TAD whose greatest value isn't finite.
OPX_API Array softmax(const Array& x, const SoftmaxOptions& options = {}, Site site = Site::here());
/// log(softmax(x)), even where the softmax would vanish.
OPX_API Array log_softmax(const Array& x, const SoftmaxOptions& options = {}, Site site = Site::here());

}  // namespace opx
