#pragma once

// One thread's share of a product in f32, cut into blocks that fit the caches.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/linalg/blocked_product_kernels.hpp"
#include "backends/cpu/runtime/kernels.hpp"

namespace opx::cpu {

/// The right factor of a product, in f32, f16 or bf16. Its rows or its columns are contiguous.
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
  packed,      ///< b is packed into panels, a block at a time.
};

/// c = activation(alpha * a * b + bias), where no extent is 0. a and c have contiguous rows.
struct BlockedProduct {
  const float* a;
  std::int64_t a_pitch;
  RightFactor b;
  float* c;
  std::int64_t c_pitch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  float alpha = 1;
  /// It is null, or has an element for each column.
  const float* bias = nullptr;
  /// It is null, or a kernel whose parameters are zeros.
  MapKernel activation = nullptr;

  [[nodiscard]] ProductMethod best_method(const ProductKernels& kernels) const;
  /// Returns the work for a rectangle of c. By one method, that has the bits that it has in the whole.
  [[nodiscard]] BlockedProduct window(std::int64_t top, std::int64_t bottom, std::int64_t left,
                                      std::int64_t right) const;

  // These two return false, and may stop early, if a value before the activation is a NaN or Inf.

  /// Uses this thread's `Scratch::y_tile`.
  [[nodiscard]] bool run(ProductMethod method, const ProductKernels& kernels) const;
  /// Takes a * b to be the sum of `count` dense matrices that follow each other.
  [[nodiscard]] bool finish_from(const float* sums, std::int64_t count, const ProductKernels& kernels) const;
};

}  // namespace opx::cpu
