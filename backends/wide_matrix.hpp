#pragma once

// This slow arithmetic on matrices in host memory serves values near the ends of a dtype's range.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <span>

#include "backends/plans/matrix.hpp"

namespace opx {

/// No product or quotient of a few doubles leaves this type's range. It needs a `DefaultLongDoubleMode`.
using Wide = std::complex<long double>;

/// The limits of f32, f64, c64 or c128.
struct FloatRange {
  explicit FloatRange(DType dtype);

  double epsilon;
  double least_normal;
  int max_exponent;
  /// Between these two, a value can grow or shrink by a factor of 1 / epsilon, and stay normal.
  double least_safe;
  double greatest_safe;

  [[nodiscard]] bool is_safe(long double magnitude) const {
    return magnitude == 0 || (magnitude >= least_safe && magnitude <= greatest_safe);
  }
};

/// The greater magnitude of the two parts, or NaN if either is NaN.
template <class Real>
Real magnitude_of(std::complex<Real> value) {
  return std::isnan(value.imag()) ? value.imag() : std::max(std::abs(value.real()), std::abs(value.imag()));
}

inline Wide times_power_of_two(Wide value, int exponent) {
  return {std::ldexp(value.real(), exponent), std::ldexp(value.imag(), exponent)};
}

/// These two conjugate the value if the matrix is `conjugated`.
std::complex<double> read_element(const Matrix& matrix, std::int64_t row, std::int64_t column);
void write_element(const Matrix& matrix, std::int64_t row, std::int64_t column, Wide value);

/// Calls `visit(row, column)` for each element, in memory order.
template <class Visitor>
void for_each_element(const Region& region, const Visitor& visit) {
  const bool by_columns = std::abs(region.matrix.row_stride) <= std::abs(region.matrix.column_stride);
  const Region lines = by_columns ? region : region.transposed();
  for (std::int64_t line = 0; line < lines.matrix.columns; ++line) {
    for (std::int64_t i = lines.begin(line), end = lines.end(line); i < end; ++i)
      visit(by_columns ? i : line, by_columns ? line : i);
  }
}

/// Multiplies each element by 2 to the power of `exponent(row, column)`.
template <class Exponent>
void scale_elements(const Region& region, const Exponent& exponent) {
  for_each_element(region, [&](std::int64_t row, std::int64_t column) {
    const Wide value = read_element(region.matrix, row, column);
    write_element(region.matrix, row, column, times_power_of_two(value, exponent(row, column)));
  });
}

/// Solves a triangular system in place. A triangle `without_diagonal` has ones there.
void substitute(const Region& triangle, std::span<Wide> x);

}  // namespace opx
