#pragma once

// What cuSOLVER computes, by the textbook's methods. Long doubles have the range to square any double.

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "matrix.hpp"

namespace stand_in {

using Wide = std::complex<long double>;

/// A column-major matrix of the host's.
struct Dense {
  Dense(std::int64_t height, std::int64_t width, Wide filler = 0)
      : rows(height), columns(width), values(height * width, filler) {}

  explicit Dense(const Matrix& matrix) : Dense(matrix.rows, matrix.columns) {
    for (std::int64_t i = 0; i < rows * columns; ++i) values[i] = matrix.get(i % rows, i / rows);
  }

  static Dense identity(std::int64_t height, std::int64_t width) {
    Dense made(height, width);
    for (std::int64_t i = 0; i < width; ++i) made(i, i) = 1;
    return made;
  }

  Wide& operator()(std::int64_t row, std::int64_t column) { return values[row + column * rows]; }
  Wide operator()(std::int64_t row, std::int64_t column) const { return values[row + column * rows]; }

  [[nodiscard]] Dense adjoint() const {
    Dense made(columns, rows);
    for (std::int64_t i = 0; i < rows * columns; ++i) made(i / rows, i % rows) = std::conj(values[i]);
    return made;
  }

  /// The sum of conj(column p) * column q, from a row on.
  [[nodiscard]] Wide inner(std::int64_t p, std::int64_t q, std::int64_t top = 0) const {
    Wide sum = 0;
    for (std::int64_t i = top; i < rows; ++i) sum += times(std::conj((*this)(i, p)), (*this)(i, q), true);
    return sum;
  }

  [[nodiscard]] Dense with_columns(const std::vector<std::int64_t>& chosen) const {
    Dense made(rows, std::ssize(chosen));
    for (std::int64_t j = 0; j < made.columns; ++j) std::copy_n(&values[chosen[j] * rows], rows, &made(0, j));
    return made;
  }

  /// As many columns as the matrix has.
  void store(const Matrix& matrix) const {
    for (std::int64_t i = 0; i < rows * matrix.columns; ++i)
      matrix.set(i % rows, i / rows, Number(values[i]));
  }

  std::int64_t rows;
  std::int64_t columns;
  std::vector<Wide> values;
};

/// The lower factor. Gives `info`. A NaN pivot passes, as it does in the real one. The other triangle is
/// lost, which is harsher.
inline int cholesky(Dense& a, bool complex) {
  for (std::int64_t column = 0; column < a.columns; ++column) {
    for (std::int64_t row = 0; row < column; ++row) a(row, column) = not_a_number;
    for (std::int64_t row = column; row < a.rows; ++row) {
      Wide rest = a(row, column);
      for (std::int64_t known = 0; known < column; ++known)
        rest -= times(a(row, known), std::conj(a(column, known)), complex);
      if (row == column && rest.real() <= 0) return column + 1;
      a(row, column) = row == column ? std::sqrt(rest.real()) : rest / a(column, column).real();
    }
  }
  return 0;
}

/// LU with partial pivoting. Gives `info`; it and the pivots count from 1.
inline int eliminate(Dense& a, std::int64_t* pivots) {
  int info = 0;
  for (std::int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    std::int64_t best = k;
    for (std::int64_t row = k; row < a.rows; ++row)
      best = std::norm(a(row, k)) > std::norm(a(best, k)) ? row : best;
    pivots[k] = best + 1;
    for (std::int64_t column = 0; column < a.columns; ++column) std::swap(a(k, column), a(best, column));
    if (a(k, k) == 0.0L && info == 0) info = k + 1;
    for (std::int64_t row = k + 1; row < a.rows && a(k, k) != 0.0L; ++row) {
      a(row, k) /= a(k, k);
      for (std::int64_t column = k + 1; column < a.columns; ++column)
        a(row, column) -= times(a(row, k), a(k, column), true);
    }
  }
  return info;
}

/// Multiplies a's columns from `first` on by I - scale v v^H, where v is 1 and then column k below its
/// diagonal.
inline void reflect(Dense& a, std::int64_t first, const Dense& reflectors, std::int64_t k, Wide scale) {
  for (std::int64_t column = first; column < a.columns; ++column) {
    Wide along = a(k, column);
    for (std::int64_t i = k + 1; i < a.rows; ++i)
      along += times(std::conj(reflectors(i, k)), a(i, column), true);
    along *= scale;
    a(k, column) -= along;
    for (std::int64_t i = k + 1; i < a.rows; ++i) a(i, column) -= times(along, reflectors(i, k), true);
  }
}

/// Householder's QR, stored as LAPACK does. Gives the reflectors' scales.
inline Dense triangularise(Dense& a) {
  Dense scales(std::min(a.rows, a.columns), 1);
  for (std::int64_t k = 0; k < scales.rows; ++k) {
    const Wide head = a(k, k);
    const long double length = -std::copysign(std::sqrt(a.inner(k, k, k).real()), head.real());
    if (length == 0) continue;
    scales(k, 0) = (length - head) / length;
    for (std::int64_t i = k + 1; i < a.rows; ++i) a(i, k) /= head - length;
    a(k, k) = length;
    reflect(a, k + 1, a, k, std::conj(scales(k, 0)));
  }
  return scales;
}

inline Dense product_of_reflectors(const Dense& reflectors, const Dense& scales, std::int64_t columns) {
  Dense q = Dense::identity(reflectors.rows, columns);
  for (std::int64_t k = scales.rows; k-- > 0;) reflect(q, 0, reflectors, k, scales(k, 0));
  return q;
}

/// Jacobi's rotation, which makes a Hermitian 2 by 2 matrix diagonal.
class Rotation {
 public:
  Rotation(Wide first, Wide second, Wide corner) : phase_(std::conj(corner) / std::abs(corner)) {
    const long double ratio = (second.real() - first.real()) / (2 * std::abs(corner));
    const long double tangent = std::copysign(1.0L, ratio) / (std::abs(ratio) + std::hypot(1.0L, ratio));
    cosine_ = 1 / std::hypot(1.0L, tangent);
    sine_ = tangent * cosine_;
  }

  void turn_columns(Dense& a, std::int64_t p, std::int64_t q) const {
    for (std::int64_t i = 0; i < a.rows; ++i) turn(a(i, p), a(i, q), phase_);
  }
  /// By its adjoint.
  void turn_rows(Dense& a, std::int64_t p, std::int64_t q) const {
    for (std::int64_t j = 0; j < a.columns; ++j) turn(a(p, j), a(q, j), std::conj(phase_));
  }

 private:
  void turn(Wide& x, Wide& y, Wide phase) const {
    const Wide phased = times(y, phase, true);
    y = sine_ * x + cosine_ * phased;
    x = cosine_ * x - sine_ * phased;
  }

  Wide phase_;
  long double cosine_;
  long double sine_;
};

/// Calls `rotate(p, q)` for every pair, until a whole sweep finds nothing to do. Says whether one did.
template <class Rotate>
bool converges(std::int64_t order, int most_sweeps, const Rotate& rotate) {
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    bool rotated = false;
    for (std::int64_t q = 1; q < order; ++q) {
      for (std::int64_t p = 0; p < q; ++p) rotated = rotate(p, q) || rotated;
    }
    if (!rotated) return true;
  }
  return false;
}

/// Below a double's rounding, and above a long double's.
inline constexpr long double negligible = 0x1p-58L;

inline long double squared_norm(const Dense& a) {
  long double sum = 0;
  for (const Wide value : a.values) sum += std::norm(value);
  return sum;
}

struct Decomposition {
  Dense left;
  /// A column.
  Dense values;
  Dense right;
};

/// Puts a row of real values, and the vectors that go with them, in order.
inline Decomposition sorted(const Dense& left, const Dense& values, const Dense& right, bool descending) {
  std::vector<std::int64_t> order(values.columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int64_t i) { return values(0, i).real() * (descending ? -1 : 1); });
  return {left.with_columns(order), values.with_columns(order).adjoint(), right.with_columns(order)};
}

inline Dense hermitian_from_lower(Dense a) {
  for (std::int64_t column = 0; column < a.columns; ++column) {
    for (std::int64_t row = 0; row < column; ++row) a(row, column) = std::conj(a(column, row));
  }
  return a;
}

inline std::optional<Decomposition> eigenvalues(Dense a, int most_sweeps) {
  Dense vectors = Dense::identity(a.rows, a.rows);
  const long double noise = negligible * negligible * squared_norm(a);
  const auto rotate = [&](std::int64_t p, std::int64_t q) {
    if (std::norm(a(p, q)) <= noise) return false;
    const Rotation rotation(a(p, p), a(q, q), a(p, q));
    rotation.turn_columns(a, p, q);
    rotation.turn_rows(a, p, q);
    rotation.turn_columns(vectors, p, q);
    return true;
  };
  if (!converges(a.rows, most_sweeps, rotate)) return std::nullopt;
  Dense values(1, a.rows);
  for (std::int64_t i = 0; i < a.rows; ++i) values(0, i) = a(i, i).real();
  return sorted(vectors, values, vectors, false);
}

/// Of a tall matrix: rotations make its columns orthogonal, and QR gives them length 1 and adds to them.
inline std::optional<Decomposition> singular_values(Dense a, std::int64_t left_columns, int most_sweeps) {
  Dense right = Dense::identity(a.columns, a.columns);
  const long double noise = negligible * negligible * squared_norm(a);
  const auto rotate = [&](std::int64_t p, std::int64_t q) {
    const long double first = a.inner(p, p).real();
    const long double second = a.inner(q, q).real();
    const Wide corner = a.inner(p, q);
    if (std::min(first, second) <= noise || std::norm(corner) <= negligible * negligible * first * second)
      return false;
    const Rotation rotation(first, second, corner);
    rotation.turn_columns(a, p, q);
    rotation.turn_columns(right, p, q);
    return true;
  };
  if (!converges(a.columns, most_sweeps, rotate)) return std::nullopt;
  Dense lengths(1, a.columns);
  for (std::int64_t j = 0; j < a.columns; ++j) lengths(0, j) = std::sqrt(a.inner(j, j).real());
  Decomposition found = sorted(a, lengths, right, true);
  Dense reflectors = found.left;
  const Dense scales = triangularise(reflectors);
  found.left = product_of_reflectors(reflectors, scales, left_columns);
  for (std::int64_t j = 0; j < std::min(a.columns, left_columns); ++j) {
    for (std::int64_t i = 0; i < a.rows && reflectors(j, j).real() < 0; ++i) found.left(i, j) *= -1;
  }
  return found;
}

}  // namespace stand_in
