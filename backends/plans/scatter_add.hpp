#pragma once

#include <array>
#include <cstdint>

#include "backends/backend.hpp"

namespace opx {

/// Adds slice i of the values to the slice of z at index i. z overlaps nothing, and nothing is empty.
///
/// If an index is out of range, the CPU writes nothing and gives an `info` of 1, and a GPU skips it. Findings
/// cover the elements that are added to: x is the old element, and w the worst of its values.
struct ScatterAddPlan {
  /// They have z's dtype, or f32 if that is a 16-bit float.
  View values;
  /// They are contiguous i64, and a negative one counts back from `extent`.
  View indices;
  View z;
  std::int64_t count = 0;
  std::int64_t extent = 0;
  /// The strides from one slice to the next: in the values, in z, and in z's row-major index.
  std::int64_t value_step = 0;
  std::int64_t z_step = 0;
  std::int64_t index_step = 0;
  /// The loop over one slice, in z's memory order. The values have the x slot.
  Loop slice;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

OPX_DRIVERS(ScatterAddPlan);

}  // namespace opx
