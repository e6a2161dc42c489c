#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "backends/cpu/linalg/small_matrices.hpp"

namespace opx::cpu {

/// A smaller matrix is transposed faster by a plain loop.
inline constexpr std::int64_t least_size_for_copy_block = 128;

/// The most elements of b that the items of one chunk may have, unless they share it.
inline constexpr std::int64_t max_chunk_size = max_small_extent * max_small_extent;

/// Writes c = alpha * a * b, and returns whether all of it is finite. The rows of c are contiguous, overlap
/// no operand, and may be any number. The call may overwrite `product.b`.
bool multiply_small_chunk(SmallProduct& product);

/// Does the same for a chunk of a batch, and is faster if b has few rows and columns.
bool multiply_shallow_chunk(SmallProduct& product);

/// The most items that `solve_small_items` works on side by side.
inline constexpr std::int64_t max_small_group = 8;

/// Writes x, which overlaps no operand, for the items from `begin` to `end`. Returns false at a NaN, an Inf
/// or a doubtful pivot. The caller must read the processor's range flags.
bool solve_small_items(const SmallSystem& system, std::int64_t begin, std::int64_t end);

inline constexpr std::int64_t max_tiny_order = 4;

/// Does the same for at least `max_small_group` items of an order from 2 to `max_tiny_order`.
bool solve_tiny_items(const SmallSystem& system, std::int64_t begin, std::int64_t end);

/// Does the same for medium systems, and any routine but potrf.
bool solve_medium_items(const SmallSystem& system, std::int64_t begin, std::int64_t end);

/// The kernels give up on a determinant at a pivot below this share of the norm. It may be a rounding error,
/// and so exactly 0 on the general path.
template <class T>
inline constexpr T least_determinant_share = 256 * std::numeric_limits<T>::epsilon();

/// Returns the share of its diagonal element that a pivot of potrf must exceed. After a pivot has lost half
/// its digits, rounding may decide whether a later one is refused.
template <class T>
T least_cholesky_share(const SmallSystem& system) {
  return std::max(static_cast<T>(2 * system.rcond), std::sqrt(std::numeric_limits<T>::epsilon()));
}

/// Returns the condition number from which solve and inverse are left to the general path.
template <class T>
T greatest_condition(const SmallSystem& system) {
  // The general path's estimate and the kernels' number both have rounding errors.
  constexpr double margin = 32;
  return static_cast<T>(1 / (margin * std::max<double>(system.rcond, std::numeric_limits<T>::epsilon())));
}

/// A lower triangle. Its strides are in numbers.
template <class T>
struct SmallTriangle {
  const T* first;
  std::int64_t row_stride;
  std::int64_t column_stride;

  /// Returns the upper triangle of the same memory, which is a lower one when both axes run backwards.
  [[nodiscard]] SmallTriangle reversed(std::int64_t order) const {
    return {first + (order - 1) * (row_stride + column_stride), -row_stride, -column_stride};
  }
  [[nodiscard]] SmallTriangle transposed() const { return {first, column_stride, row_stride}; }
};

}  // namespace opx::cpu
