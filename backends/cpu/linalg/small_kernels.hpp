#pragma once

#include <cstdint>

#include "backends/cpu/linalg/small_matrices.hpp"

namespace opx::cpu {

/// A smaller matrix is transposed faster by a plain loop.
inline constexpr std::int64_t least_size_for_copy_block = 128;

/// The most elements of b that the items of one chunk may have, unless they share it.
inline constexpr std::int64_t max_chunk_size = max_small_extent * max_small_extent;

/// Writes c = alpha * a * b, and returns whether all of it is finite. The rows of c are contiguous, overlap
/// no operand, and may be any number. The call may overwrite `product.b`.
bool multiply_small_chunk(SmallProduct& product);

/// The most items that `solve_small_items` works on side by side.
inline constexpr std::int64_t max_small_group = 8;

/// Writes x, which overlaps no operand, for the items from `begin` to `end`. Returns false at a NaN, an Inf
/// or a doubtful pivot. The caller must read the processor's range flags.
bool solve_small_items(const SmallSystem& system, std::int64_t begin, std::int64_t end);

}  // namespace opx::cpu
