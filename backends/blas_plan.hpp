#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "backends/plan.hpp"
#include "opx/linalg.hpp"

namespace opx {

/// BLAS libraries count in 32 bits.
inline constexpr std::int64_t max_blas_extent = std::numeric_limits<std::int32_t>::max();

constexpr Uplo opposite(Uplo uplo) { return uplo == Uplo::lower ? Uplo::upper : Uplo::lower; }

/// Of a routine's two versions, the one for `T`.
template <class T, class Single, class Double>
constexpr auto in_precision(Single single, Double twice) {
  if constexpr (std::is_same_v<T, float>) {
    return single;
  } else {
    return twice;
  }
}

struct Matrix {
  View view;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;

  [[nodiscard]] Matrix transposed() const { return {view, columns, rows, column_stride, row_stride}; }

  /// For a column-major matrix. The stride of a lone column may be anything, but BLAS checks it all the same.
  [[nodiscard]] std::int64_t leading_dimension() const {
    return columns <= 1 || rows == 0 ? std::max<std::int64_t>(rows, 1) : column_stride;
  }

  [[nodiscard]] bool column_major() const {
    const bool dense_columns = rows <= 1 || columns == 0 || row_stride == 1;
    return dense_columns && leading_dimension() >= rows && leading_dimension() <= max_blas_extent;
  }

  [[nodiscard]] bool suits_blas() const { return column_major() || transposed().column_major(); }
  /// What a column-major BLAS takes the memory for: the matrix, or its transpose.
  [[nodiscard]] Matrix stored() const { return column_major() ? *this : transposed(); }
};

enum class Routine : std::uint8_t {
  gemm,   ///< c = alpha * a * b + beta * c
  syrk,   ///< c = alpha * a * a^T + beta * c, in c's `uplo` triangle
  potrf,  ///< c becomes its own factor, with zeros outside `uplo`
  trsm,   ///< c = alpha * a^-1 * c, or alpha * c * a^-1 on the right, from a's `uplo` triangle
};

/// Every matrix `suits_blas`, and c is not empty. A `trans` option has become a transposed view.
struct BlasPlan {
  Routine routine = Routine::gemm;
  Matrix a{};
  Matrix b{};
  Matrix c{};
  Uplo uplo = Uplo::lower;
  Side side = Side::left;
  bool unit_diagonal = false;
  /// For syrk: copy the triangle to the other one.
  bool mirror = false;
  double alpha = 1;
  double beta = 0;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&c.view}; }

  [[nodiscard]] bool reads_c() const {
    return routine == Routine::potrf || routine == Routine::trsm || beta != 0;
  }

  /// The part of c that holds the result, if not all of it does.
  [[nodiscard]] std::optional<Uplo> triangle_of_c() const {
    const bool triangular = routine == Routine::potrf || (routine == Routine::syrk && !mirror);
    return triangular ? std::optional(uplo) : std::nullopt;
  }

  /// The same work as BLAS and cuBLAS want it, with a column-major c. If c is row-major, that is the
  /// transposed equation.
  [[nodiscard]] BlasPlan in_column_major() const {
    BlasPlan plan = *this;
    if (c.column_major()) return plan;
    plan.c = c.transposed();
    plan.uplo = opposite(uplo);
    if (routine == Routine::gemm) {
      plan.a = b.transposed();
      plan.b = a.transposed();
    } else if (routine == Routine::trsm) {
      plan.a = a.transposed();
      plan.side = side == Side::left ? Side::right : Side::left;
    }
    return plan;
  }
};

}  // namespace opx
