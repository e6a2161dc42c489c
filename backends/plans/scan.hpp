#pragma once

#include <array>
#include <cstdint>

#include "backends/backend.hpp"

namespace opx {

enum class Scan : std::uint8_t { sum, product };

/// Sums are carried in doubles, which narrower elements can't overflow.
constexpr bool sums_may_overflow(Scan scan, DType input) {
  return scan == Scan::sum && (input == DType::f64 || input == DType::c128);
}

/// Computes each element of z from its line of x, up to and including its own position. Neither is empty. z
/// may be exactly x if nothing is watched for and no sum may overflow, and doesn't overlap it otherwise.
struct ScanPlan {
  Scan scan = Scan::sum;
  View x;
  View z;
  /// The axis from one element of a line to the next. Its strides have any sign.
  Axis along{};
  /// The loop from line to line, in z's memory order. Its index is that of a line's first element in z.
  Loop lines;

  /// Returns the dtype that the elements are converted to as they are read.
  [[nodiscard]] DType compute() const {
    if (dtypes::complexes.has(z.dtype)) return DType::c128;
    return dtypes::floats.has(z.dtype) ? DType::f64 : DType::i64;
  }

  /// Whether neighbouring lines lie closer together than a line's own elements.
  [[nodiscard]] bool lines_interleave() const {
    return lines.rank > 0 && std::abs(lines.axes[0].strides[z_slot]) < std::abs(along.strides[z_slot]);
  }

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

OPX_DRIVERS(ScanPlan);

}  // namespace opx
