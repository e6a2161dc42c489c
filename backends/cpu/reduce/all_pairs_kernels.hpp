#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// The kernel takes this many rows at a time.
inline constexpr std::int64_t pair_strip_rows = 6;
/// Terms are added one after another in chains of this length, and so are up to this many chains.
inline constexpr std::int64_t pair_chain_length = 64;

/// The results of some TADs of one operand, one to a row, with some of the other's, one to a column.
struct PairBlock {
  /// Each TAD is a row of this tile.
  Tile row_tads;
  /// Each panel has `depth` rows, and a TAD in each of its columns. The last TAD fills the last panel.
  const std::byte* panels;
  /// Only a cosine reads these sums of the squares of the panels' columns.
  const std::byte* squares;
  Tile results;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

struct PairOutcome {
  bool all_finite;
  /// A step may have left the range, unless the elements are of moderate size.
  bool has_suspect;
};

struct PairKernels {
  /// It is null if the summation has no such kernel.
  PairOutcome (*sum)(const PairBlock& block);
  /// Sums the squares of a panel's columns. It is null if `sum` doesn't need them.
  void (*sum_squares)(const std::byte* panel, std::int64_t depth, std::byte* squares);
  std::int64_t panel_columns;
};

PairKernels pair_kernels(FormulaId summation, DType compute);

}  // namespace opx::cpu
