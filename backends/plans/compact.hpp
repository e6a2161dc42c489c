#pragma once

// Compaction, as for `nonzero`, counts what each block selects, takes the running sum of the counts, and then
// writes.

#include <array>
#include <cstdint>

#include "backends/backend.hpp"

namespace opx {

enum class CompactKind : std::uint8_t {
  /// z gets an i64 for each block: how many positions it selects.
  count,
  /// z gets the i64 `position / divisor % extent`, for each position that is selected.
  coordinates,
  /// z gets x's element at each position that is selected.
  values,
};

/// Packs what a mask selects, block by block. z is a contiguous vector that overlaps nothing.
struct CompactPlan {
  static constexpr std::int64_t block = 2048;

  CompactKind kind = CompactKind::count;
  /// `size` contiguous bytes, at least one. Any byte but 0 selects its position.
  View mask;
  std::int64_t size = 0;
  /// The running sums of the counts. A block writes no more than its count, even if the program has changed
  /// the mask since.
  View ends;
  View x;
  std::int64_t x_step = 1;
  std::int64_t divisor = 1;
  std::int64_t extent = 1;
  View z;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

OPX_DRIVERS(CompactPlan);

}  // namespace opx
