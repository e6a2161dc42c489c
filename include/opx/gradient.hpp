#pragma once

/// @file
/// ND4J's gradient encodings, which turn a gradient into a short message. docs/guides/memory.md has an
/// example, and `compression.hpp` gives the messages' layout.
///
/// Encoding takes one step, of the size `threshold`, from each element of x whose magnitude reaches it. The
/// remainder stays in x. These ops take any float dtype, on either device, with fewer than 2^31 elements.
/// Positions count in row-major order, whatever the layout. On a GPU, each op waits for the device.
///
/// A message can't carry a NaN or Inf, so those stay in x. Under a panic mode they are a panic, which leaves
/// x as it was.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"

namespace opx {

/// The result of encoding a gradient.
struct EncodedGradient {
  /// The message, which is a vector of `i32` on x's device.
  Array message;
  /// The number of elements for which the message carries a step.
  std::int64_t count = 0;
};

/// The options of `encode_threshold`.
struct EncodeThresholdOptions {
  /// The most elements to encode. If more qualify, the first ones are taken.
  std::optional<std::int64_t> limit{};
  OPX_FIELDS(limit)
};

/// Encodes a step from each element whose magnitude is at least `threshold`, in four bytes each. As in ND4J,
/// it encodes nothing if fewer than 2 elements qualify.
OPX_API EncodedGradient encode_threshold(const Array& x, const Scalar& threshold,
                                         const EncodeThresholdOptions& options = {},
                                         Site site = Site::here());
/// Encodes every element in two bits. It takes a step from those whose magnitude is at least `threshold`, and
/// half a step from the others that are at `-threshold / 2` or below.
OPX_API EncodedGradient encode_bitmap(const Array& x, const Scalar& threshold, Site site = Site::here());
/// Uses the encoding with the shorter message, which is the bitmap above a density of about 1 in 16. Unlike
/// `encode_threshold`, it also encodes an element that is the only one to qualify.
OPX_API EncodedGradient encode_gradient(const Array& x, const Scalar& threshold, Site site = Site::here());

/// Adds the steps of a message of either kind to `target`, and returns `target`. A damaged message is a
/// `FormatError`, and nothing is written.
OPX_API Array decode_gradient(const Array& message, const Array& target, Site site = Site::here());

}  // namespace opx
