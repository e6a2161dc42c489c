#pragma once

// One thread's share of a real product, cut into blocks that fit the caches.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/linalg/blocked_product_kernels.hpp"
#include "backends/cpu/runtime/kernels.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {

/// The right factor of a product. Its rows or its columns are contiguous.
struct RightFactor {
  const std::byte* data;
  DType dtype;
  bool by_columns;
  /// The step between its contiguous lines.
  std::int64_t pitch;

  [[nodiscard]] RightFactor from(std::int64_t row, std::int64_t column) const {
    return {data + (by_columns ? column * pitch + row : row * pitch + column) * size_of(dtype), dtype,
            by_columns, pitch};
  }
};

enum class ProductMethod : std::uint8_t {
  dots,        ///< Each element is a dot product with a column of b, where that lies.
  row_sums,    ///< Each row is a weighted sum of the rows of b, where those lie.
  transposed,  ///< The transpose of c is computed, so a is packed and the columns of b are read where they
               ///< lie.
  short_dots,  ///< As `dots`, for one row of a and short columns of b.
  short_row_sums,  ///< As `row_sums`, for one row of a and short rows of b.
  packed,          ///< b is packed into panels, a block at a time.
};

/// Returns where one of `count` nearly equal pieces of an extent starts, at a multiple of `unit`.
inline std::int64_t piece_start(std::int64_t piece, std::int64_t count, std::int64_t extent,
                                std::int64_t unit) {
  return std::min(divide_up(extent, unit) * piece / count * unit, extent);
}

/// Some of the nearly equal pieces into which a product's terms are cut. Their products join in a binary
/// tree.
struct TermPieces {
  std::int64_t first;
  std::int64_t last;
  /// It is a power of two.
  std::int64_t count;
};

/// c = activation(alpha * a * b + bias), where no extent is 0. a, c and the bias are in the compute dtype of
/// b's, and their rows are contiguous.
struct BlockedProduct {
  const std::byte* a;
  std::int64_t a_pitch;
  RightFactor b;
  std::byte* c;
  std::int64_t c_pitch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  double alpha = 1;
  /// It is null, or has an element for each column.
  const std::byte* bias = nullptr;
  /// It is null, or a kernel whose parameters are zeros.
  MapKernel activation = nullptr;

  /// Returns the size of an element of a or c.
  [[nodiscard]] std::int64_t size() const { return b.dtype == DType::f64 ? 8 : 4; }

  [[nodiscard]] ProductMethod best_method(const ProductKernels& kernels) const;
  /// Whether the best method for one row is faster than BLAS's gemv, on a target whose kernels rival BLAS.
  [[nodiscard]] bool beats_gemv(ProductMethod method) const;
  /// Returns the fewest pieces of the terms that leave no long serial sum, for a method that reads b in
  /// place.
  [[nodiscard]] std::int64_t fewest_pieces(ProductMethod method) const;
  /// Returns the work for a rectangle of c. By one method other than `short_row_sums`, that has the bits that
  /// it has in the whole.
  [[nodiscard]] BlockedProduct window(std::int64_t top, std::int64_t bottom, std::int64_t left,
                                      std::int64_t right) const;

  // These return false, and may stop early, if a value before the activation is a NaN or Inf.

  /// Uses this thread's `Scratch::y_tile`.
  [[nodiscard]] bool run(ProductMethod method, const ProductKernels& kernels) const;
  /// Does the same for one branch of the tree of pieces, by a method that reads b in place.
  [[nodiscard]] bool run(ProductMethod method, const ProductKernels& kernels, TermPieces pieces) const;
  /// Takes a * b to be the sum of `count` dense matrices that follow each other, one for each branch. It
  /// overwrites them.
  [[nodiscard]] bool finish_from(std::byte* sums, std::int64_t count, const ProductKernels& kernels) const;
};

}  // namespace opx::cpu
