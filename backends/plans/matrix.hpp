#pragma once

// The plans of BLAS and LAPACK are made of these types.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "backends/plans/plan.hpp"
#include "opx/linalg.hpp"

namespace opx {

/// BLAS libraries count in 32 bits.
inline constexpr std::int64_t max_blas_extent = std::numeric_limits<std::int32_t>::max();

constexpr int to_blas(std::int64_t extent) { return static_cast<int>(extent); }

constexpr Uplo opposite(Uplo uplo) { return uplo == Uplo::lower ? Uplo::upper : Uplo::lower; }
constexpr Side opposite(Side side) { return side == Side::left ? Side::right : Side::left; }
constexpr Order opposite(Order order) { return order == Order::c ? Order::f : Order::c; }

struct Matrix {
  View view;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  /// The stride to the next matrix of a batch.
  std::int64_t item_stride = 0;
  /// The elements are the conjugates of what is stored.
  bool conjugated = false;

  [[nodiscard]] Matrix transposed() const {
    return {view, columns, rows, column_stride, row_stride, item_stride, conjugated};
  }
  /// Returns the diagonal as a column.
  [[nodiscard]] Matrix diagonal() const {
    return {view, std::min(rows, columns), 1, row_stride + column_stride, 0, item_stride};
  }
  [[nodiscard]] Matrix item(std::int64_t index) const {
    Matrix moved = *this;
    moved.view.offset += index * item_stride;
    return moved;
  }

  /// The matrix must be column-major. The stride of a lone column may be anything, but BLAS still checks it.
  [[nodiscard]] std::int64_t leading_dimension() const {
    return columns <= 1 || rows == 0 ? std::max<std::int64_t>(rows, 1) : column_stride;
  }
  /// Returns the stride that BLAS takes for a lone column.
  [[nodiscard]] std::int64_t increment() const { return rows <= 1 ? 1 : row_stride; }

  [[nodiscard]] bool column_major() const {
    const bool dense_columns = rows <= 1 || columns == 0 || row_stride == 1;
    return dense_columns && leading_dimension() >= rows && leading_dimension() <= max_blas_extent;
  }
  /// Whether BLAS can read it in this order, padded or not. A dense vector lies in both orders.
  [[nodiscard]] bool lies_in(Order order) const {
    return order == Order::f ? column_major() : transposed().column_major();
  }
  /// Whether a column-major BLAS must transpose what is stored. Only then can it conjugate.
  [[nodiscard]] bool needs_transposing() const { return conjugated || !column_major(); }
};

/// The part of a matrix that a routine reads or writes.
struct Region {
  Matrix matrix;
  /// Without a triangle, the region is the whole matrix.
  std::optional<Uplo> triangle{};
  bool without_diagonal = false;

  [[nodiscard]] Region transposed() const {
    return {matrix.transposed(), triangle ? std::optional(opposite(*triangle)) : std::nullopt,
            without_diagonal};
  }

  /// These two bound the region's rows in one column.
  [[nodiscard]] std::int64_t begin(std::int64_t column) const {
    return triangle == Uplo::lower ? std::min(column + (without_diagonal ? 1 : 0), matrix.rows) : 0;
  }
  [[nodiscard]] std::int64_t end(std::int64_t column) const {
    return triangle == Uplo::upper ? std::min(column + (without_diagonal ? 0 : 1), matrix.rows) : matrix.rows;
  }
};

/// The matrices that one call works through, each an `item_stride` after the last.
struct Batch {
  std::int64_t items = 1;
  /// The row-major index in the result of the first item's first element, and the step to the next item's.
  std::int64_t first_index = 0;
  std::int64_t index_stride = 0;
};

}  // namespace opx
