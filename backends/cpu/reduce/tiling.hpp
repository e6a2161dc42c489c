#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/reduce/inner_axis_split.hpp"
#include "backends/cpu/runtime/kernels.hpp"
#include "backends/cpu/runtime/odometer.hpp"

namespace opx::cpu {

/// Returns the innermost axis that isn't short, or else the longest.
std::size_t main_axis(Loop& loop);

/// Which kernels a reduction takes, and how it is cut: the results into panels, and their TADs into blocks.
struct ReductionTiling {
  explicit ReductionTiling(const ReducePlan& plan);

  Reducing reducing;
  Reducer reducer;
  /// x's dtype, except that a bool is read as a u8.
  DType stored;
  Loop panels;
  Loop blocks;
  Cut panel;
  Cut block;
  /// A TAD lies along a tile's rows, rather than down its columns.
  bool along;
  /// Each TAD is a few elements that the next TAD directly follows, like the coordinates of points.
  bool is_records;
  /// Each panel has one block, whose partial results are final and go straight into z.
  bool reduces_into_z;
  /// Each later block's kernel updates the first one's results, which are exact, so there is no tree.
  bool updates_in_place;
  InnerAxisSplit axis_split;
  std::int64_t plane_bytes;
};

}  // namespace opx::cpu
