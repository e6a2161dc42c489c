#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/formula_id.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {

/// Adds up the partial products of pieces of a long depth in a tree, so that the error grows as log n.
struct PairwiseSum {
  /// It is f32 or f64.
  DType dtype;
  /// The size of a partial product, which is dense.
  std::int64_t elements;
  /// The most terms of a piece.
  std::int64_t piece;

  /// Returns how much memory `run` needs beside the result, for this many terms.
  [[nodiscard]] std::int64_t spare_bytes(std::int64_t terms) const {
    const auto levels = std::bit_width(static_cast<std::uint64_t>((terms - 1) / piece));
    return static_cast<std::int64_t>(levels) * elements * size_of(dtype);
  }

  /// `write(first, last, sums)` must write the partial product of one piece.
  template <class Write>
  [[gnu::noinline]] void run(std::int64_t first, std::int64_t last, std::byte* sums, std::byte* spare,
                             const Write& write) const {
    if (last - first <= piece) return write(first, last, sums);
    const std::int64_t middle = first + divide_up(last - first, 2 * piece) * piece;
    run(first, middle, sums, spare, write);
    run(middle, last, spare, spare + elements * size_of(dtype), write);
    add(sums, spare);
  }

  void add(std::byte* sums, const std::byte* more) const {
    formula_kernel(formula_id<formulas::Add>, dtype)({.x = sums, .y = more, .z = sums, .count = elements});
  }
};

}  // namespace opx::cpu
