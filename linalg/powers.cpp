#include "linalg/powers.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "backends/extended.hpp"

namespace opx::linalg {
namespace {

template <class Square, class Product>
Square power_by_squaring(Square square, std::uint64_t power, const Product& product) {
  for (; power % 2 == 0; power /= 2) square = product(square, square);
  Square total = square;
  while ((power /= 2) != 0) {
    square = product(square, square);
    if (power % 2 != 0) total = product(total, square);
  }
  return total;
}

/// Dense matrices, with the least magnitude of a part that isn't 0, and the greatest. A NaN counts as Inf.
struct SurveyedPower {
  SurveyedPower(BlasJob& job, Array dense) : matrix(std::move(dense)) {
    const Array host = seen_from_host(job, matrix);
    const auto survey = [&]<class Part>(const Part* first) {
      const auto bytes = static_cast<std::size_t>(host.size() * size_of(host.dtype()));
      for (const double part : std::span(first, bytes / sizeof(Part))) {
        least = std::min(least, part == 0 ? HUGE_VAL : std::abs(part));
        greatest = std::max(greatest, std::isnan(part) ? HUGE_VAL : std::abs(part));
      }
    };
    const void* const first = state_of(host).address();
    part_dtype(host.dtype()) == DType::f32 ? survey(static_cast<const float*>(first))
                                           : survey(static_cast<const double*>(first));
  }

  Array matrix;
  double least = HUGE_VAL;
  double greatest = 0;
  /// How much later products have magnified a term that may have vanished. It is 0 if none may have.
  double magnified_loss = 0;
};

/// Returns the power by BLAS, or nothing if a factor overflowed, or a term vanished that would have grown.
std::optional<Array> power_in_range(BlasJob& job, const Array& a, std::uint64_t power) {
  constexpr double harmless_growth = 256;
  const double least_normal = FloatRange(a.dtype()).least_normal;
  bool is_in_range = true;
  const auto product = [&](const SurveyedPower& left, const SurveyedPower& right) {
    is_in_range = is_in_range && std::isfinite(left.greatest) && std::isfinite(right.greatest);
    if (!is_in_range) return left;
    const Array made = column_major(job, a.shape());
    multiply_items(job, {.a = matrix_of(left.matrix), .b = matrix_of(right.matrix), .c = matrix_of(made)});
    SurveyedPower result(job, made);
    const double own_loss = left.least * right.least < least_normal ? 1 : 0;
    result.magnified_loss =
        std::max({own_loss, left.magnified_loss * right.greatest, right.magnified_loss * left.greatest});
    return result;
  };
  const SurveyedPower result =
      power_by_squaring(SurveyedPower(job, working_copy(job, a, a.shape()[-1])), power, product);
  return is_in_range && result.magnified_loss <= harmless_growth ? std::optional(result.matrix)
                                                                 : std::nullopt;
}

/// A row-major square matrix whose exponents have no practical limit.
struct ExtendedSquare {
  std::vector<extended::Real> real;
  /// This is empty for a real dtype.
  std::vector<extended::Real> imaginary;
};

ExtendedSquare extended_product(const ExtendedSquare& a, const ExtendedSquare& b, std::int64_t order) {
  using Parts = std::vector<extended::Real>;
  const extended::Real zero(0);
  const auto add_product = [&](Parts& sums, double sign, const Parts& left, const Parts& right) {
    for (std::int64_t at = 0; at < std::ssize(sums); ++at) {
      if (left[at].digits == 0) continue;
      const extended::Real factor(sign * left[at].digits, left[at].exponent);
      const std::int64_t k = at % order;
      for (std::int64_t j = 0; j < order; ++j) {
        const extended::Real& other = right[k * order + j];
        if (other.digits != 0) sums[at - k + j] = sums[at - k + j] + factor * other;
      }
    }
    // Repeated squaring would otherwise overflow the exponent itself.
    constexpr std::int64_t limit = std::int64_t{1} << 60U;
    for (extended::Real& sum : sums) sum.exponent = std::clamp(sum.exponent, -limit, limit);
  };
  ExtendedSquare c{Parts(a.real.size(), zero), Parts(a.imaginary.size(), zero)};
  add_product(c.real, 1, a.real, b.real);
  if (a.imaginary.empty()) return c;
  add_product(c.real, -1, a.imaginary, b.imaginary);
  add_product(c.imaginary, 1, a.real, b.imaginary);
  add_product(c.imaginary, 1, a.imaginary, b.real);
  return c;
}

void write_extended_power(const Matrix& a, std::uint64_t power, const Matrix& z) {
  const std::int64_t order = a.rows;
  const bool is_complex = dtypes::complexes.has(a.view.dtype);
  ExtendedSquare base;
  for (std::int64_t at = 0; at < order * order; ++at) {
    const std::complex<double> value = read_element(a, at / order, at % order);
    base.real.emplace_back(value.real());
    if (is_complex) base.imaginary.emplace_back(value.imag());
  }
  const ExtendedSquare result =
      power_by_squaring(std::move(base), power, [&](const ExtendedSquare& left, const ExtendedSquare& right) {
        return extended_product(left, right, order);
      });
  for (std::int64_t at = 0; at < order * order; ++at) {
    write_element(z, at / order, at % order,
                  {result.real[at].value(), is_complex ? result.imaginary[at].value() : 0});
  }
}

}  // namespace

Array power_of(BlasJob& job, const Array& a, std::uint64_t power) {
  if (std::optional<Array> result = power_in_range(job, a, power)) return *std::move(result);
  const Array given = seen_from_host(job, a);
  const Array made = host_array(job, a.shape());
  for (std::int64_t item = 0; item < items_in(a); ++item)
    write_extended_power(matrix_of(given).item(item), power, matrix_of(made).item(item));
  return to_device(job, made);
}

}  // namespace opx::linalg
