// These definitions rest on the C library's functions of complex `long double`.

#include <algorithm>
#include <cmath>
#include <complex>

#include "ops/elementwise/formulas.hpp"

namespace opx::test::elementwise {
namespace {

/// C leaves the sign of a zero open if the imaginary part of x is NaN.
Answer like_c(const Point& p, Value z) { return {z, {.ulps = 4, .signed_zeros = !std::isnan(p.x_imag)}}; }

bool has_finite_parts(Value z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

/// NumPy multiplies for these powers, and recovers no infinity from the NaN parts that it meets.
Value whole_power_of_non_finite(Value x, int n) {
  if (n == 1) return x;
  const auto product = [](Value a, Value b) {
    return Value(a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real());
  };
  if (n == 2 || n == 3) return n == 2 ? product(x, x) : product(x, product(x, x));
  return {not_a_number, not_a_number};
}

}  // namespace

Answer complex_exp_of(const Point& p) { return like_c(p, std::exp(Value(p.x, p.x_imag))); }
Answer complex_log_of(const Point& p) { return like_c(p, std::log(Value(p.x, p.x_imag))); }
Answer complex_sqrt_of(const Point& p) { return like_c(p, std::sqrt(Value(p.x, p.x_imag))); }

Answer complex_power_of(const Point& p) {
  const Value x(p.x, p.x_imag);
  const Value y(p.y, p.y_imag);
  if (y == Value()) return {1};
  if (x == Value()) return {p.y > 0 ? Value() : Value(not_a_number, not_a_number)};
  if (!has_finite_parts(x) && p.y_imag == 0 && std::abs(p.y) < 100 && p.y == std::rint(p.y))
    return {whole_power_of_non_finite(x, static_cast<int>(p.y))};
  const Value exponent = y * std::log(x);
  if (!has_finite_parts(exponent)) return {std::exp(exponent)};

  // The exponent is computed in f64, and its error is the power's relative error.
  const Real error = 4 * epsilon_of(DType::f64) * (std::abs(exponent) + std::min<Real>(std::abs(y), 100));
  if (error < 0.1L && exponent.real() < 10'000) return {std::exp(exponent), {.ulps = 4, .relative = error}};
  // Only a bound on the magnitude is left.
  return {0, {.absolute = std::exp(exponent.real() + error) + ulp(part_of(p.dtype), 0)}};
}

}  // namespace opx::test::elementwise
