#pragma once

// These checks draw a layer's operands in the trial's dtype, and compare its result with the definition.

#include <optional>

#include "support/sweep/sweep.hpp"

namespace opx::test::layers {

/// The trial's op is `layer_norm` or `rms_norm`. Without `has_options`, the call has only x.
void check_norm(Trial& trial, const Shape& shape, bool has_options);

struct LinearCase {
  Shape x;
  std::int64_t outputs;
  /// By default, the weight has x's dtype.
  std::optional<DType> weight{};
  /// The weight is stored as [in, out].
  bool transposed = false;
  std::optional<DType> bias{};
  Activation activation = Activation::none;
  bool has_out = false;
};

void check_linear(Trial& trial, const LinearCase& one);

struct AttentionCase {
  Shape q;
  Shape k;
  Shape v;
  std::optional<Shape> mask{};
  bool mask_is_bool = true;
  bool causal = false;
  std::optional<double> scale{};
  bool has_out = false;
};

void check_attention(Trial& trial, const AttentionCase& one);

}  // namespace opx::test::layers
