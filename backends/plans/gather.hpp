#pragma once

#include <array>
#include <cstdint>

#include "backends/backend.hpp"

namespace opx {

enum class GatherKind : std::uint8_t {
  /// Copies elements of x to z.
  move,
  /// Copies elements of x to z, where indices may repeat and the last wins. The loop's w offset is the
  /// position among a line's indices, and its index numbers the lines. Different lines never meet in z.
  put,
  /// Adds `alpha` times elements of x to z. They are floats, and the loop has one axis. Findings have
  /// x's value, z's old one, nothing and `alpha` as their operands.
  accumulate,
  /// Writes one i64: how far from the end the first bad index is, or 0. The indices are contiguous.
  check,
};

/// Work that is driven by an array of i64 indices, in the loop's y slot. z overlaps nothing, and the loop
/// isn't empty. An index that is out of range is skipped, since the program may change one after it was
/// checked.
struct GatherPlan {
  GatherKind kind = GatherKind::move;
  View x;
  View indices;
  View z;
  Loop loop;
  /// An index lies from `lowest` to below `extent`. A negative one counts back from `extent`.
  std::int64_t lowest = 0;
  std::int64_t extent = 0;
  /// What an index of 1 adds to the loop's offsets: x's to gather, or z's to scatter.
  std::int64_t x_step = 0;
  std::int64_t z_step = 0;
  double alpha = 1;
  /// For `check`: an index that isn't above the one before is bad too.
  bool rising = false;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

OPX_DRIVERS(GatherPlan);

}  // namespace opx
