#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/reduce/inner_axis_split.hpp"

namespace opx::cpu {

/// The innermost axis that isn't short, else the longest.
std::size_t main_axis(Loop& loop);

/// Which kernels a reduction takes, and how it is cut: the results into panels, and their TADs into blocks.
struct ReductionTiling {
  explicit ReductionTiling(const ReducePlan& plan);

  Reducing reducing;
  Reducer reducer;
  /// x's dtype, but a bool's byte is a u8 already.
  DType stored;
  Loop panels;
  Loop blocks;
  Cut panel;
  Cut block;
  /// A TAD lies along a tile's rows, rather than down its columns.
  bool along;
  /// Each TAD is a few elements that the next TAD follows, like the coordinates of points.
  bool is_records;
  /// A panel's one block gives the results as they are stored.
  bool reduces_into_z;
  Spread spread;
  std::int64_t plane_bytes;
};

}  // namespace opx::cpu
