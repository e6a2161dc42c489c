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
  /// If x is computed tile by tile, the panels stay small. The results' bits don't depend on that.
  explicit ReductionTiling(const ReducePlan& plan, bool x_is_computed = false);

  [[nodiscard]] std::int64_t block_length_at(const Odometer& place) const {
    if (full_blocks == 0) return block.length_at(place);
    return place.counter(0) < full_blocks ? block.piece : block.piece - 1;
  }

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
  /// The results are exact, so each thread's blocks are one leaf.
  bool updates_in_place;
  /// A leaf of the tree has this many blocks. The kernels of the later ones update the first one's results.
  std::int64_t leaf_blocks = 1;
  /// If it isn't 0, the blocks interleave: of n blocks, block i has the rows i, i + n, i + 2n and so on. This
  /// many have all their rows, and the others lack the last.
  std::int64_t full_blocks = 0;
  InnerAxisSplit axis_split;
  std::int64_t plane_bytes;

 private:
  void interleave_blocks();
};

}  // namespace opx::cpu
