#pragma once

#include "opx/operands.hpp"

namespace opx {

struct AxpyOptions {
  Scalar alpha = 1;
  Array out{};
  OPX_FIELDS(alpha, out)
};

// Integers wrap. Dividing them by zero, or raising them to a negative power, is an `ArithmeticError`.

/// The magnitude of x, which is a real array even if x is complex.
OPX_API Array abs(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// -x.
OPX_API Array negative(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The sign of x: -1, 0, 1 or NaN.
OPX_API Array sign(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x * x.
OPX_API Array square(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x * x * x.
OPX_API Array cube(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// 1 / x.
OPX_API Array reciprocal(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// 1 - x.
OPX_API Array one_minus(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x * (1 - x).
OPX_API Array times_one_minus(const Array& x, const ElementwiseOptions& options = {},
                              Site site = Site::here());
/// x rounded down.
OPX_API Array floor(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x rounded up.
OPX_API Array ceil(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x rounded toward 0.
OPX_API Array trunc(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The nearest whole number; halves go to even.
OPX_API Array rint(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The same as rint.
OPX_API Array round(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The nearest whole number; halves go away from 0.
OPX_API Array round_half_away(const Array& x, const ElementwiseOptions& options = {},
                              Site site = Site::here());
/// The complex conjugate.
OPX_API Array conj(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The real part, as a real array.
OPX_API Array real(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The imaginary part, as a real array.
OPX_API Array imag(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The argument of x, from -pi to pi, as a real array.
OPX_API Array angle(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// x + y.
OPX_API Array add(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                  Site site = Site::here());
/// x - y.
OPX_API Array subtract(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                       Site site = Site::here());
/// x * y.
OPX_API Array multiply(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                       Site site = Site::here());
/// x / y; integers truncate.
OPX_API Array divide(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                     Site site = Site::here());
/// x / y, rounded down.
OPX_API Array floor_divide(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                           Site site = Site::here());
/// x / y, rounded toward 0.
OPX_API Array truncate_div(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                           Site site = Site::here());
/// The remainder of floor_divide, which has y's sign.
OPX_API Array remainder(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// The remainder of truncate_div, which has x's sign.
OPX_API Array fmod(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                   Site site = Site::here());
/// x less the nearest multiple of y.
OPX_API Array ieee_remainder(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                             Site site = Site::here());
/// x / y, or 0 where y is 0.
OPX_API Array safe_divide(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// The same as safe_divide.
OPX_API Array divide_no_nan(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// x to the power of y.
OPX_API Array power(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// The square of x - y.
OPX_API Array squared_subtract(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                               Site site = Site::here());
/// The greater of x and y, or NaN.
OPX_API Array maximum(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// The lesser of x and y, or NaN.
OPX_API Array minimum(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// The operand of larger magnitude, y on a tie, or NaN.
OPX_API Array amax_pairwise(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// The operand of smaller magnitude, y on a tie, or NaN.
OPX_API Array amin_pairwise(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// alpha * x + y.
OPX_API Array axpy(const Argument& x, const Argument& y, const AxpyOptions& options = {},
                   Site site = Site::here());
/// a * x + b.
OPX_API Array affine(const Argument& x, const Argument& a, const Argument& b,
                     const ElementwiseOptions& options = {}, Site site = Site::here());

inline Array operator-(Operand x) { return negative(x.array, {}, x.site); }

inline Array operator+(Operand x, const Argument& y) { return add(x.array, y, {}, x.site); }
inline Array operator+(const Scalar& x, Operand y) { return add(x, y.array, {}, y.site); }
inline Array operator+=(Operand x, const Argument& y) { return add(x.array, y, {.out = x.array}, x.site); }

inline Array operator-(Operand x, const Argument& y) { return subtract(x.array, y, {}, x.site); }
inline Array operator-(const Scalar& x, Operand y) { return subtract(x, y.array, {}, y.site); }
inline Array operator-=(Operand x, const Argument& y) {
  return subtract(x.array, y, {.out = x.array}, x.site);
}

inline Array operator*(Operand x, const Argument& y) { return multiply(x.array, y, {}, x.site); }
inline Array operator*(const Scalar& x, Operand y) { return multiply(x, y.array, {}, y.site); }
inline Array operator*=(Operand x, const Argument& y) {
  return multiply(x.array, y, {.out = x.array}, x.site);
}

inline Array operator/(Operand x, const Argument& y) { return divide(x.array, y, {}, x.site); }
inline Array operator/(const Scalar& x, Operand y) { return divide(x, y.array, {}, y.site); }
inline Array operator/=(Operand x, const Argument& y) { return divide(x.array, y, {.out = x.array}, x.site); }

}  // namespace opx
