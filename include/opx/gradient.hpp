#pragma once

// These are ND4J's gradient encodings. Encoding subtracts from x what the message carries, and leaves the
// residual there. Positions count row-major, whatever the layout. Under a panic mode, a NaN or Inf in x is a
// panic, which leaves x as it was.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"

namespace opx {

struct EncodedGradient {
  /// A vector of `i32`, on x's device.
  Array message;
  /// The number of elements for which the message carries a step.
  std::int64_t count = 0;
};

struct EncodeThresholdOptions {
  /// The most elements to encode. If more qualify, the first ones are taken.
  std::optional<std::int64_t> limit{};
  OPX_FIELDS(limit)
};

/// Encodes each element whose magnitude is at least `threshold` in four bytes, or none if fewer than 2 are.
OPX_API EncodedGradient encode_threshold(const Array& x, const Scalar& threshold,
                                         const EncodeThresholdOptions& options = {},
                                         Site site = Site::here());
/// Encodes every element in two bits. It also takes half a step from those at `-threshold / 2` or below.
OPX_API EncodedGradient encode_bitmap(const Array& x, const Scalar& threshold, Site site = Site::here());
/// Uses the encoding with the shorter message, which is the bitmap above a density of about 1 in 16. Unlike
/// `encode_threshold`, it also encodes an element that is the only one to qualify.
OPX_API EncodedGradient encode_gradient(const Array& x, const Scalar& threshold, Site site = Site::here());

/// Adds a message of either kind to `target`, and returns `target`. A damaged message is a `FormatError`.
OPX_API Array decode_gradient(const Array& message, const Array& target, Site site = Site::here());

}  // namespace opx
