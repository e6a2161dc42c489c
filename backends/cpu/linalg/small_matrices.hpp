#pragma once

// opx's own kernels take real matrices that are so small that a call of BLAS or LAPACK would cost more than
// its arithmetic. They do only the usual case. On anything else they give up with the operands intact, and
// the caller takes the general path, which alone explains failures, repairs the range and classifies NaNs.

#include <cstddef>
#include <cstdint>

#include "opx/dtype.hpp"

namespace opx::cpu {

/// The most rows, columns and terms of a small product.
inline constexpr std::int64_t max_small_extent = 48;
/// The most equations and right-hand sides of a small system.
inline constexpr std::int64_t max_small_order = 32;
/// The same for a medium system, which has more equations than a small one.
inline constexpr std::int64_t max_medium_order = 128;

constexpr bool is_small_product(std::int64_t rows, std::int64_t columns, std::int64_t depth) {
  const auto is_small = [](std::int64_t extent) { return extent >= 1 && extent <= max_small_extent; };
  return is_small(rows) && is_small(columns) && is_small(depth);
}

/// The items of a batch, with any strides. An axis of one element has the stride 1.
struct SmallMatrix {
  std::byte* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
  /// It is 0 if all items share the matrix.
  std::int64_t item_stride;

  [[nodiscard]] SmallMatrix transposed() const {
    return {data, columns, rows, column_stride, row_stride, item_stride};
  }

  template <class T>
  [[nodiscard]] T* item(std::int64_t index) const {
    return reinterpret_cast<T*>(data) + index * item_stride;
  }
};

enum class SmallPart : std::uint8_t { whole, lower, upper };

/// c = alpha * a * b + beta * c, for each item.
struct SmallProduct {
  /// It is f32 or f64.
  DType dtype;
  SmallMatrix a;
  SmallMatrix b;
  SmallMatrix c;
  std::int64_t items;
  double alpha;
  double beta;
  /// The part of c that is read and written.
  SmallPart part;
  /// c may share memory with a or b.
  bool overlaps;
};

enum class SmallRoutine : std::uint8_t {
  potrf,    ///< x is the lower factor of a's lower triangle
  potrs,    ///< a * a^T * x = b, for a's lower triangle
  trsm,     ///< a * x = alpha * b, for a's `part`
  solve,    ///< a * x = b
  inverse,  ///< a * x = I
  det,      ///< x, which has one element, is a's determinant
};

struct SmallSystem {
  SmallRoutine routine;
  /// It is f32 or f64.
  DType dtype;
  SmallMatrix a;
  SmallMatrix b;
  SmallMatrix x;
  std::int64_t items;
  double alpha;
  /// The option of that name, or 0 if it was left out.
  double rcond;
  SmallPart part;
  bool unit_diagonal;
  /// x may share memory with a or b.
  bool overlaps;
};

/// Returns whether the result is written and finite. If it isn't, c is unchanged where beta or an overlap
/// makes it an operand. Every extent must be small. The call may rearrange `product`.
[[nodiscard]] bool try_small_product(SmallProduct& product, int threads);

/// Whether there is a kernel for the system's routine and extents.
constexpr bool is_small_system(const SmallSystem& system) {
  if (system.a.rows <= max_small_order) return system.x.columns <= max_small_order;
  // The general path takes all the items that share a matrix at once.
  return system.routine != SmallRoutine::potrf && system.a.rows <= max_medium_order &&
         system.x.columns <= max_medium_order && (system.items == 1 || system.a.item_stride != 0);
}

/// Does for a system what `try_small_product` does. It also gives up if a step leaves the normal range, or if
/// a matrix comes near to what the general path would refuse.
[[nodiscard]] bool try_small_system(const SmallSystem& system, int threads);

}  // namespace opx::cpu
