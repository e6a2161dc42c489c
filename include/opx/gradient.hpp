#pragma once

// ND4J's gradient encodings. Encoding takes from x what the message carries, and leaves the residual there.
// Positions count x's elements in memory order, so decode into a target of the same layout.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"

namespace opx {

struct EncodedGradient {
  /// A vector of `i32`, on x's device.
  Array message;
  /// How many elements it carries a step of.
  std::int64_t count = 0;
};

struct EncodeThresholdOptions {
  /// The most entries. The first so many are taken.
  std::optional<std::int64_t> limit{};
};

/// Four bytes for each element whose magnitude is at least `threshold`. If fewer than 2 are, it takes none.
OPX_API EncodedGradient encode_threshold(const Array& x, const Scalar& threshold,
                                         const EncodeThresholdOptions& options = {},
                                         Site site = Site::here());
/// Two bits for every element. It also takes half a step from those at `-threshold / 2` or below.
OPX_API EncodedGradient encode_bitmap(const Array& x, const Scalar& threshold, Site site = Site::here());
/// Whichever of the two gives the shorter message: the bitmap, above a density of about 1 in 16.
OPX_API EncodedGradient encode_gradient(const Array& x, const Scalar& threshold, Site site = Site::here());

/// Adds a message of either kind to `target`, and gives that. A damaged message is a `FormatError`.
OPX_API Array decode_gradient(const Array& message, const Array& target, Site site = Site::here());

}  // namespace opx
