#pragma once

/// @file
/// The layers of a transformer, whose results follow PyTorch's. The activations and `softmax` are in
/// `opx/neural.hpp`.
///
/// The layers take `f16`, `bf16`, `f32` and `f64`, in any layout, on the CPU and on a GPU. They compute
/// 16-bit floats in `f32` or wider, and round once. The last bits of `linear` and `attention` may depend on
/// the number of threads, since BLAS may compute their products, as it does in `f64` and where a NaN or Inf
/// turns up. Those of the norms don't.
///
/// **Panics.** Each call is one op, and only its result is checked, so a -Inf in a mask never panics. `gain`,
/// `bias` and `mask` count as operands: a panic says if a NaN was inherited from one of them, and a dump
/// holds them.
///
/// **The profile** puts these ops in the class `neural`. `linear` and `attention` also have a row among its
/// BLAS calls, with their flops and the whole op's time. `linear` is named by its weight's dtype, such as
/// `sgemm` or `bgemm`. The two products of `attention` appear as one, whose k is d + dv. Its flops include
/// the keys that `mask` hides, but not those that `causal` hides.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "opx/operands.hpp"

namespace opx {

/// The function that `linear` applies to its result. Each is the op of the same name. `execute` also takes
/// these names as strings.
enum class Activation : std::uint8_t {
  none,
  relu,
  gelu,
  /// This is `gelu` with `Gelu::tanh`, which GPT-2 uses.
  gelu_tanh,
  swish,
  tanh,
  sigmoid,
};

template <>
inline constexpr auto detail::words_of<Activation> =
    std::array{"none", "relu", "gelu", "gelu_tanh", "swish", "tanh", "sigmoid"};

/// The options of `layer_norm`.
struct LayerNormOptions {
  /// A vector that multiplies each normalised row, or 1 if it is left out. It is as long as the last axis of
  /// `x`, and has the same dtype. If `x` is `f32`, it may also be `f16` or `bf16`.
  Array gain{};
  /// A vector that is then added, or 0 if it is left out. The rules for its shape and dtype are those of
  /// `gain`.
  Array bias{};
  /// A number that is added to the variance. It must be finite and not negative.
  Scalar epsilon = 1e-5;
  Array out{};
  OPX_FIELDS(gain, bias, epsilon, out)
};

/// The options of `rms_norm`.
struct RmsNormOptions {
  /// A vector that multiplies each normalised row, as in `layer_norm`.
  Array gain{};
  /// A number that is added to the mean square. It must be finite and not negative. The default is ONNX's,
  /// and PyTorch has another, so pass your model's value.
  Scalar epsilon = 1e-5;
  Array out{};
  OPX_FIELDS(gain, epsilon, out)
};

/// The options of `linear`.
struct LinearOptions {
  /// A vector with an element for each row of the weight, in the dtype of `x` or of the weight. It may be
  /// left out.
  Array bias{};
  Activation activation = Activation::none;
  Array out{};
  OPX_FIELDS(bias, activation, out)
};

/// The options of `attention`.
struct AttentionOptions {
  /// An array that broadcasts to `[..., queries, keys]`. In a `bool` mask, true means that the key takes
  /// part. A mask in the dtype of `q` is added to the scores, so -Inf hides a key.
  Array mask{};
  /// Hides the keys after each query's own position. It may be combined with `mask`.
  ///
  /// The queries are taken to be the last tokens, so query i sees the keys up to `i + keys - queries`. A
  /// decoder with a cache therefore passes it at every step, with one new query or many. This is PyTorch's
  /// `causal_lower_right`. Its `is_causal` takes the queries to be the first tokens, which is the same only
  /// if there are as many queries as keys.
  bool causal = false;
  /// The factor of the scores. The default is `1 / sqrt(d)`.
  std::optional<Scalar> scale{};
  Array out{};
  OPX_FIELDS(mask, causal, scale, out)
};

/// Normalises over the last axis: `(x - mean) / sqrt(variance + epsilon) * gain + bias`.
///
/// `x` and the result are `[..., n]`. The variance is divided by n, not by n - 1. The op computes in `f64`,
/// so it keeps its digits when the mean is far larger than the spread. No finite row overflows.
OPX_API Array layer_norm(const Array& x, const LayerNormOptions& options = {}, Site site = Site::here());

/// Scales over the last axis: `x / sqrt(mean(x * x) + epsilon) * gain`.
///
/// `x` and the result are `[..., n]`. The op computes in `f64`, and no finite row overflows.
OPX_API Array rms_norm(const Array& x, const RmsNormOptions& options = {}, Site site = Site::here());

/// Applies a fully connected layer: `activation(x * weight^T + bias)`.
///
/// `x` is `[..., in]`, the weight is `[out, in]`, and the result is `[..., out]` in the dtype of `x`. For a
/// weight that is stored as `[in, out]`, pass `weight.transpose()`, which copies nothing.
///
/// If `x` is `f32`, the weight may be `f16` or `bf16`. It is never widened as a whole. For a few rows of `x`
/// it is widened in registers, so a decoder reads half as many bytes for each token. That means up to 8 rows
/// on a GPU, and up to 24 on the CPU, depending on the weight's shape and order. For more rows, it is widened
/// a panel at a time. The CPU's own kernels need AVX2 or AVX-512. NEON has them for up to 24 rows, in `f32`,
/// `f64` and `bf16`.
///
/// An element is computed again if its sum overflows on the way to a value that fits, or beside an Inf among
/// its terms. So the activation never turns a false Inf or NaN into a wrong number.
OPX_API Array linear(const Array& x, const Array& weight, const LinearOptions& options = {},
                     Site site = Site::here());

/// Computes `softmax(scale * q * k^T + mask) * v`, as PyTorch's `scaled_dot_product_attention` does.
///
/// `q` is `[..., queries, d]`, `k` is `[..., keys, d]`, `v` is `[..., keys, dv]`, and the result is
/// `[..., queries, dv]`. The leading axes broadcast, so heads that share their keys need only an axis of
/// extent 1 in `k` and `v`. For grouped heads, give the groups an axis of their own. Here 8 heads of `q`
/// share 2 heads of `k` and `v`, and nothing is copied:
///
/// ```cpp
/// opx::Array q = opx::normal({8, 5, 16}), k = opx::normal({2, 5, 16}), v = opx::normal({2, 5, 16});
/// opx::Array grouped = opx::attention(q.reshape({2, 4, 5, 16}), k.expand_dims(-3), v.expand_dims(-3));
/// opx::Array heads = grouped.reshape({8, 5, 16});
/// ```
///
/// - A query whose keys are all hidden gives zeros, as in PyTorch.
/// - A hidden key takes no part even if its `k` or `v` holds a NaN, where PyTorch may give NaN. Such a NaN
///   makes the call slow, so slice a cache to the part that has been written.
/// - On the CPU, a key gets a weight of 0 if its weight is below `exp(-86)` times the greatest, or
///   `exp(-700)` times in `f64`.
/// - The memory that the op needs grows in proportion to the tokens. For a head, it holds the scores of at
///   most 132 queries at a time on each thread, or 256 on a GPU.
/// - Views of heads and slices of a cache are read with no copy, if one of their last two axes is contiguous.
///   16-bit operands are first copied to `f32`.
OPX_API Array attention(const Array& q, const Array& k, const Array& v, const AttentionOptions& options = {},
                        Site site = Site::here());

}  // namespace opx
