#include "backends/wide_matrix.hpp"

#include <limits>

#include "backends/precision.hpp"

namespace opx {
namespace {

template <class T>
T& stored_element(const Matrix& matrix, std::int64_t row, std::int64_t column) {
  return reinterpret_cast<T*>(matrix.view.buffer->address())[matrix.view.offset + row * matrix.row_stride +
                                                             column * matrix.column_stride];
}

/// The sum of the products of x and one row of the triangle, which has no diagonal.
template <class T>
Wide row_times(const Region& triangle, std::int64_t row, std::span<const Wide> x) {
  const Region rows = triangle.transposed();
  std::conditional_t<ComplexElement<T>, Wide, long double> sum = 0;
  for (std::int64_t column = rows.begin(row), end = rows.end(row); column < end; ++column) {
    const T factor = stored_element<T>(triangle.matrix, row, column);
    if constexpr (ComplexElement<T>) {
      sum += Wide(triangle.matrix.conjugated ? std::conj(factor) : factor) * x[column];
    } else {
      sum += factor * x[column].real();
    }
  }
  return sum;
}

}  // namespace

FloatRange::FloatRange(DType dtype) {
  visit_blas_dtype(dtype, [this]<class T>(T /*type*/) {
    using Limits = std::numeric_limits<PartOf<T>>;
    epsilon = Limits::epsilon();
    least_normal = Limits::min();
    max_exponent = Limits::max_exponent;
    least_safe = Limits::min() / Limits::epsilon();
    greatest_safe = Limits::max() * Limits::epsilon();
  });
}

std::complex<double> read_element(const Matrix& matrix, std::int64_t row, std::int64_t column) {
  const std::complex<double> value = visit_blas_dtype(matrix.view.dtype, [&]<class T>(T /*type*/) {
    return std::complex<double>(stored_element<T>(matrix, row, column));
  });
  return matrix.conjugated ? std::conj(value) : value;
}

void write_element(const Matrix& matrix, std::int64_t row, std::int64_t column, Wide value) {
  visit_blas_dtype(matrix.view.dtype, [&]<class T>(T /*type*/) {
    if constexpr (ComplexElement<T>) {
      stored_element<T>(matrix, row, column) = T(matrix.conjugated ? std::conj(value) : value);
    } else {
      stored_element<T>(matrix, row, column) = static_cast<T>(value.real());
    }
  });
}

void substitute(const Region& triangle, std::span<Wide> x) {
  const std::int64_t order = std::ssize(x);
  const Region off_diagonal{triangle.matrix, triangle.triangle, true};
  for (std::int64_t step = 0; step < order; ++step) {
    const std::int64_t row = triangle.triangle == Uplo::lower ? step : order - 1 - step;
    x[row] -= visit_blas_dtype(triangle.matrix.view.dtype,
                               [&]<class T>(T /*type*/) { return row_times<T>(off_diagonal, row, x); });
    if (!triangle.without_diagonal) x[row] /= Wide(read_element(triangle.matrix, row, row));
  }
}

}  // namespace opx
