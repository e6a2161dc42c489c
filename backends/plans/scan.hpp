#pragma once

#include <array>
#include <cstdint>

#include "backends/plans/plan.hpp"

namespace opx {

enum class Scan : std::uint8_t { sum, product };

/// Each element of z from the elements of its line of x, up to and with its own. Neither is empty. z may be
/// x's very elements if nothing is watched for, and doesn't overlap it otherwise.
struct ScanPlan {
  Scan scan = Scan::sum;
  View x;
  View z;
  /// From one element of a line to the next. Its strides have any sign.
  Axis along{};
  /// From line to line, in the order of z's memory. Its index is that of a line's first element in z.
  Loop lines;

  /// What the elements are converted to as they are read.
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

}  // namespace opx
