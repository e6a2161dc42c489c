#pragma once

// The layers of a transformer. They follow PyTorch, compute 16-bit floats in f32 or wider, and round once.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "opx/operands.hpp"

namespace opx {

/// The function that `linear` applies to its result. `execute` also takes these names.
enum class Activation : std::uint8_t {
  none,
  relu,
  gelu,
  /// `gelu` with `Gelu::tanh`, which GPT-2 uses.
  gelu_tanh,
  swish,
  tanh,
  sigmoid,
};

template <>
inline constexpr auto detail::words_of<Activation> =
    std::array{"none", "relu", "gelu", "gelu_tanh", "swish", "tanh", "sigmoid"};

/// `gain` and `bias` are vectors as long as x's last axis.
struct LayerNormOptions {
  Array gain{};
  Array bias{};
  Scalar epsilon = 1e-5;
  Array out{};
  OPX_FIELDS(gain, bias, epsilon, out)
};

struct RmsNormOptions {
  Array gain{};
  Scalar epsilon = 1e-5;
  Array out{};
  OPX_FIELDS(gain, epsilon, out)
};

struct LinearOptions {
  /// A vector with an element for each row of the weight, in x's dtype or the weight's.
  Array bias{};
  Activation activation = Activation::none;
  Array out{};
  OPX_FIELDS(bias, activation, out)
};

struct AttentionOptions {
  /// It broadcasts to `[..., queries, keys]`. In a bool mask, true takes part. A mask of q's dtype is added
  /// to the scores.
  Array mask{};
  /// A query sees no later key. The last query stands at the last key, as in PyTorch's `causal_lower_right`.
  bool causal = false;
  /// The factor of the scores, which is 1 / sqrt(d) unless given.
  std::optional<Scalar> scale{};
  Array out{};
  OPX_FIELDS(mask, causal, scale, out)
};

/// (x - mean) / sqrt(variance + epsilon) * gain + bias, over the last axis. The variance is divided by n.
OPX_API Array layer_norm(const Array& x, const LayerNormOptions& options = {}, Site site = Site::here());
/// x / sqrt(mean(x * x) + epsilon) * gain, over the last axis.
OPX_API Array rms_norm(const Array& x, const RmsNormOptions& options = {}, Site site = Site::here());

/// activation(x * weight^T + bias), where x is `[..., in]` and the weight is `[out, in]`. The result is
/// `[..., out]`, in x's dtype. Beside an f32 x, the weight may be f16 or bf16.
OPX_API Array linear(const Array& x, const Array& weight, const LinearOptions& options = {},
                     Site site = Site::here());

/// softmax(scale * q * k^T + mask) * v, where q is `[..., queries, d]`, k is `[..., keys, d]` and v is
/// `[..., keys, dv]`. The leading axes broadcast. A query whose keys are all masked gives zeros.
OPX_API Array attention(const Array& q, const Array& k, const Array& v, const AttentionOptions& options = {},
                        Site site = Site::here());

}  // namespace opx
