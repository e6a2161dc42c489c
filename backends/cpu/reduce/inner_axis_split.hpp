#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/plans/plan.hpp"

namespace opx::cpu {

inline constexpr std::int64_t widest_panel = 4096;

/// Where x's innermost axis is too short for vectors or for the prefetcher, it and the next make one long
/// row. Each TAD then has several columns, or ways, whose partial results are joined at the end.
struct InnerAxisSplit {
  /// Takes the ways out of `reduced`, if that pays. The TADs then run along `kept`'s first axis.
  static InnerAxisSplit of(const Loop& kept, Loop& reduced) {
    constexpr std::int64_t longest_inner = 32;
    constexpr std::int64_t least_rows = 32;
    if (kept.rank == 0 || reduced.rank == 0) return {};
    const Axis tads = kept.axes[0];
    Axis& first = reduced.axes[0];
    const std::int64_t extent = first.extent;
    if (first.strides[x_slot] == 1 && tads.strides[x_slot] == extent && extent <= longest_inner &&
        reduced.size >= least_rows * extent) {
      std::copy(reduced.begin() + 1, reduced.end(), reduced.begin());
      --reduced.rank;
      reduced.size /= extent;
      return {extent, 1, extent, 0};
    }
    // Each way keeps enough rows to outweigh the cost of joining the ways.
    const std::int64_t worth_joining = std::max(extent * tads.extent / widest_panel, 4 + 128 / tads.extent);
    std::int64_t ways = std::min({widest_panel / tads.extent, extent / (8 * least_rows), worth_joining});
    if (ways >= 64) ways -= ways % 16;  // Each row then starts at the same place in a cache line.
    if (reduced.rank > 1 || tads.strides[x_slot] != 1 || first.strides[x_slot] != tads.extent || ways < 4 ||
        ways * tads.extent < longest_inner)
      return {};
    reduced.size = first.extent = extent / ways;
    first.strides[x_slot] *= ways;
    return {ways, tads.extent, 1, extent % ways};
  }

  std::int64_t ways = 1;
  /// The distance in columns from one way of a TAD to the next, and from one TAD to the next.
  std::int64_t way_step = 0;
  std::int64_t tad_step = 0;
  /// The number of elements at the end of each TAD that don't fill a row.
  std::int64_t left_over = 0;
};

}  // namespace opx::cpu
