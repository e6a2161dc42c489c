#pragma once

/// @file
/// Elementwise arithmetic and rounding, and the operators `+`, `-`, `*` and `/`. `operands.hpp` gives the
/// rules that all elementwise ops share.
///
/// Integers wrap. Dividing an integer by zero, or raising one to a negative power, is an `ArithmeticError`.

#include "opx/operands.hpp"

namespace opx {

/// The options of `axpy`.
struct AxpyOptions {
  /// The factor of x.
  Scalar alpha = 1;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(alpha, out)
};

/// Returns the magnitude of x, which is a real array even if x is complex.
OPX_API Array abs(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `-x`.
OPX_API Array negative(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the sign of x: -1, 0, 1 or NaN.
OPX_API Array sign(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `x * x`.
OPX_API Array square(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `x * x * x`.
OPX_API Array cube(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `1 / x`.
OPX_API Array reciprocal(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `1 - x`.
OPX_API Array one_minus(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `x * (1 - x)`.
OPX_API Array times_one_minus(const Array& x, const ElementwiseOptions& options = {},
                              Site site = Site::here());
/// Returns x rounded down.
OPX_API Array floor(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns x rounded up.
OPX_API Array ceil(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns x rounded toward 0.
OPX_API Array trunc(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the nearest whole number. Halves go to the even one.
OPX_API Array rint(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `rint(x)`, so halves go to the even number, as in NumPy.
OPX_API Array round(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the nearest whole number. Halves go away from 0, as in C's `round`.
OPX_API Array round_half_away(const Array& x, const ElementwiseOptions& options = {},
                              Site site = Site::here());
/// Returns the complex conjugate.
OPX_API Array conj(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the real part, as a real array. It is a copy, not a view.
OPX_API Array real(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the imaginary part, as a real array. It is a copy, not a view.
OPX_API Array imag(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the argument of a complex number, from -pi to pi, as a real array.
OPX_API Array angle(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `x + y`.
OPX_API Array add(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                  Site site = Site::here());
/// Returns `x - y`.
OPX_API Array subtract(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                       Site site = Site::here());
/// Returns `x * y`, element by element. For the matrix product, see `linalg::gemm`.
OPX_API Array multiply(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                       Site site = Site::here());
/// Returns `x / y`. Integer division truncates, as in C++.
OPX_API Array divide(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                     Site site = Site::here());
/// Returns `x / y`, rounded down.
OPX_API Array floor_divide(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                           Site site = Site::here());
/// Returns `x / y`, rounded toward 0.
OPX_API Array truncate_div(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                           Site site = Site::here());
/// Returns the remainder of `floor_divide`, which has y's sign.
OPX_API Array remainder(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// Returns the remainder of `truncate_div`, which has x's sign.
OPX_API Array fmod(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                   Site site = Site::here());
/// Returns x minus the nearest multiple of y.
OPX_API Array ieee_remainder(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                             Site site = Site::here());
/// Returns `x / y`, or 0 where y is 0.
OPX_API Array safe_divide(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// Returns `safe_divide(x, y)`.
OPX_API Array divide_no_nan(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// Returns x to the power of y.
///
/// Complex powers follow NumPy, and have the branch cut of `log`. The first of these rules that applies gives
/// the result:
///
/// - If y is 0, it is 1, whatever x is.
/// - If x is 0, it is 0 if the real part of y is positive, and otherwise NaN.
/// - If y is a whole number from -99 to 99, x is multiplied by itself, so that i squared is exactly -1.
/// - Otherwise it is `exp(y * log(x))`.
OPX_API Array power(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// Returns the square of `x - y`.
OPX_API Array squared_subtract(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                               Site site = Site::here());
/// Returns the greater of x and y, or NaN if either is NaN. Which of +0 and -0 is greater is unspecified.
OPX_API Array maximum(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// Returns the lesser of x and y, or NaN if either is NaN. Which of +0 and -0 is less is unspecified.
OPX_API Array minimum(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// Returns the operand of larger magnitude, y on a tie, or NaN if either is NaN.
OPX_API Array amax_pairwise(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// Returns the operand of smaller magnitude, y on a tie, or NaN if either is NaN.
OPX_API Array amin_pairwise(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// Returns `alpha * x + y`.
OPX_API Array axpy(const Argument& x, const Argument& y, const AxpyOptions& options = {},
                   Site site = Site::here());
/// Returns `a * x + b`.
OPX_API Array affine(const Argument& x, const Argument& a, const Argument& b,
                     const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `negative(x)`.
inline Array operator-(Operand x) { return negative(x.array, {}, x.site); }

/// Returns `add(x, y)`.
inline Array operator+(Operand x, const Argument& y) { return add(x.array, y, {}, x.site); }
/// Returns `add(x, y)` for a number x.
inline Array operator+(const Scalar& x, Operand y) { return add(x, y.array, {}, y.site); }
/// Adds y to x in place, and returns x.
inline Array operator+=(Operand x, const Argument& y) { return add(x.array, y, {.out = x.array}, x.site); }

/// Returns `subtract(x, y)`.
inline Array operator-(Operand x, const Argument& y) { return subtract(x.array, y, {}, x.site); }
/// Returns `subtract(x, y)` for a number x.
inline Array operator-(const Scalar& x, Operand y) { return subtract(x, y.array, {}, y.site); }
/// Subtracts y from x in place, and returns x.
inline Array operator-=(Operand x, const Argument& y) {
  return subtract(x.array, y, {.out = x.array}, x.site);
}

/// Returns `multiply(x, y)`.
inline Array operator*(Operand x, const Argument& y) { return multiply(x.array, y, {}, x.site); }
/// Returns `multiply(x, y)` for a number x.
inline Array operator*(const Scalar& x, Operand y) { return multiply(x, y.array, {}, y.site); }
/// Multiplies x by y in place, and returns x.
inline Array operator*=(Operand x, const Argument& y) {
  return multiply(x.array, y, {.out = x.array}, x.site);
}

/// Returns `divide(x, y)`.
inline Array operator/(Operand x, const Argument& y) { return divide(x.array, y, {}, x.site); }
/// Returns `divide(x, y)` for a number x.
inline Array operator/(const Scalar& x, Operand y) { return divide(x, y.array, {}, y.site); }
/// Divides x by y in place, and returns x.
inline Array operator/=(Operand x, const Argument& y) { return divide(x.array, y, {.out = x.array}, x.site); }

}  // namespace opx
