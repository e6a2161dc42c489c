#pragma once

// What cuBLAS computes, in plain loops.

#include <vector>

#include "matrix.hpp"

namespace stand_in {

enum class Part : std::uint8_t { all, lower, upper };

/// What stands outside the part that is stored.
enum class Shape : std::uint8_t { general, symmetric, triangular, unit_triangular };

/// A matrix as a routine takes it.
struct Operand {
  Matrix stored;
  bool transposed = false;
  bool conjugated = false;
  /// Of what is stored.
  Part part = Part::all;
  Shape shape = Shape::general;

  [[nodiscard]] std::int64_t rows() const { return transposed ? stored.columns : stored.rows; }
  [[nodiscard]] std::int64_t columns() const { return transposed ? stored.rows : stored.columns; }
  [[nodiscard]] Operand turned() const { return {stored, !transposed, conjugated, part, shape}; }

  [[nodiscard]] bool has(std::int64_t row, std::int64_t column) const {
    return part == Part::all || row == column || (row > column) == ((part == Part::lower) != transposed);
  }

  [[nodiscard]] Number get(std::int64_t row, std::int64_t column) const {
    if (row == column && shape == Shape::unit_triangular) return 1;
    if (!has(row, column)) return shape == Shape::symmetric ? get(column, row) : 0;
    const Number value = transposed ? stored.get(column, row) : stored.get(row, column);
    return conjugated ? std::conj(value) : value;
  }

  void set(std::int64_t row, std::int64_t column, Number value) const {
    if (has(row, column)) transposed ? stored.set(column, row, value) : stored.set(row, column, value);
  }

  /// Row by row. TF32 keeps 10 bits of fraction.
  [[nodiscard]] std::vector<Number> values(bool tf32 = false) const {
    const auto rounded = [&](double value) -> double {
      if (!tf32 || part_of(stored.type) != CUDA_R_32F || !std::isfinite(value)) return value;
      return std::bit_cast<float>((std::bit_cast<unsigned>(static_cast<float>(value)) + 0x1000) & ~0x1FFFU);
    };
    std::vector<Number> all;
    for (std::int64_t row = 0; row < rows(); ++row) {
      for (std::int64_t column = 0; column < columns(); ++column) {
        const Number value = get(row, column);
        all.emplace_back(rounded(value.real()), rounded(value.imag()));
      }
    }
    return all;
  }

  /// Leaves NaNs in a result, which an input that overlaps it will then read.
  void spoil() const {
    for (std::int64_t row = 0; row < rows(); ++row) {
      for (std::int64_t column = 0; column < columns(); ++column)
        set(row, column, {not_a_number, not_a_number});
    }
  }
};

enum class Update : std::uint8_t {
  plain,
  /// An input is c itself.
  in_place,
  /// The product's transpose is added too.
  both_ways,
  /// The factors are real, and so is the diagonal.
  hermitian,
  /// Each partial sum is rounded to c's type. cuBLAS may do so to a few, unless its math mode forbids that.
  narrow_sums,
};

/// c = alpha a b + beta c.
struct Product {
  Number alpha;
  Operand a;
  Operand b;
  Number beta;
  Operand c;
  Update update = Update::plain;

  void compute(bool tf32) const {
    const bool complex = is_complex(c.stored.type);
    const std::vector<Number> old = c.values();
    if (update != Update::in_place) c.spoil();
    const std::vector<Number> left = a.values(tf32);
    const std::vector<Number> right = b.turned().values(tf32);
    const std::int64_t depth = alpha == 0.0 ? 0 : a.columns();
    const auto sum = [&](std::int64_t row, std::int64_t column) {
      Number total = 0;
      for (std::int64_t i = 0; i < depth; ++i) {
        total += times(left[row * depth + i], right[column * depth + i], complex);
        if (update != Update::narrow_sums) continue;
        c.set(row, column, total);
        total = c.get(row, column);
      }
      return total;
    };
    for (std::int64_t row = 0; row < c.rows(); ++row) {
      for (std::int64_t column = 0; column < c.columns(); ++column) {
        if (!c.has(row, column)) continue;
        const bool real = update == Update::hermitian && row == column;
        Number value = sum(row, column);
        if (update == Update::both_ways) value += sum(column, row);
        value = times(alpha, value, complex && !real);
        if (beta != 0.0) value += times(beta, old[row * c.columns() + column], complex && !real);
        c.set(row, column, value);
      }
    }
  }
};

/// Overwrites b with the x of a x = alpha b.
inline void substitute(const Operand& a, Number alpha, const Operand& b, bool tf32) {
  const bool complex = is_complex(a.stored.type);
  std::vector<Number> x = b.turned().values();
  b.spoil();
  const std::vector<Number> triangle = a.values(tf32);
  const std::int64_t order = a.rows();
  const bool lower = a.has(1, 0);
  for (std::int64_t column = 0; column < b.columns(); ++column) {
    Number* const solution = x.data() + column * order;
    for (std::int64_t step = 0; step < order; ++step) {
      const std::int64_t row = lower ? step : order - 1 - step;
      const Number* const terms = triangle.data() + row * order;
      Number rest = alpha == 1.0 ? solution[row] : times(alpha, solution[row], complex);
      for (std::int64_t known = lower ? 0 : row + 1; known < (lower ? row : order); ++known)
        rest -= times(terms[known], solution[known], complex);
      solution[row] = complex ? rest / terms[row] : rest.real() / terms[row].real();
      b.set(row, column, alpha == 0.0 ? 0 : solution[row]);
    }
  }
}

}  // namespace stand_in
