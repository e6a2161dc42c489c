#pragma once

/// @file
/// Elementwise roots, exponentials, logarithms, trigonometry and special functions. `operands.hpp` gives the
/// rules that all elementwise ops share.
///
/// These ops take floats, and give what C gives for NaN, infinities and zeros. Angles are in radians.
///
/// `sqrt`, `exp` and `log` also take complex numbers, and there too give what C and NumPy give. `sqrt` and
/// `log` have a branch cut along the negative real axis, where the sign of the imaginary zero picks the side:
/// the root of `-4 + 0i` is `2i`, and that of `-4 - 0i` is `-2i`.

#include "opx/operands.hpp"

namespace opx {

/// Returns the square root of x.
OPX_API Array sqrt(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `1 / sqrt(x)`.
OPX_API Array rsqrt(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns e to the power of x.
OPX_API Array exp(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `exp(x) - 1`, and is accurate near 0.
OPX_API Array expm1(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the natural logarithm of x.
OPX_API Array log(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `log(1 + x)`, and is accurate near 0.
OPX_API Array log1p(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the logarithm of x to base 2.
OPX_API Array log2(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the logarithm of x to base 10.
OPX_API Array log10(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the sine of x.
OPX_API Array sin(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the cosine of x.
OPX_API Array cos(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the tangent of x.
OPX_API Array tan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the inverse sine of x.
OPX_API Array arcsin(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the inverse cosine of x.
OPX_API Array arccos(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the inverse tangent of x.
OPX_API Array arctan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the hyperbolic sine of x.
OPX_API Array sinh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the hyperbolic cosine of x.
OPX_API Array cosh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the hyperbolic tangent of x.
OPX_API Array tanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the inverse hyperbolic sine of x.
OPX_API Array arcsinh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the inverse hyperbolic cosine of x.
OPX_API Array arccosh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the inverse hyperbolic tangent of x.
OPX_API Array arctanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the error function of x.
OPX_API Array erf(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns `1 - erf(x)`, and is accurate for large x.
OPX_API Array erfc(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns the angle of the point (x, y). As in C, y comes first.
OPX_API Array arctan2(const Argument& y, const Argument& x, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// Returns `sqrt(x * x + y * y)`. It overflows only if the result does.
OPX_API Array hypot(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// Returns `log(x) / log(base)`.
OPX_API Array log_x(const Argument& x, const Argument& base, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// Returns `log(exp(x) + exp(y))`. It overflows only if the result does.
OPX_API Array logaddexp(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// Returns the magnitude of x with the sign of y. Like `signbit`, it sees the sign of -0 and of a NaN.
OPX_API Array copysign(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                       Site site = Site::here());
/// Returns the next value after x toward y, or y if the two are equal. It steps through the values of the
/// array's dtype, even a 16-bit one. A number that is given as x must be one of those values.
OPX_API Array nextafter(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// Returns the regularised lower incomplete gamma function, P(a, x).
OPX_API Array igamma(const Argument& a, const Argument& x, const ElementwiseOptions& options = {},
                     Site site = Site::here());
/// Returns the regularised upper incomplete gamma function, Q(a, x).
OPX_API Array igammac(const Argument& a, const Argument& x, const ElementwiseOptions& options = {},
                      Site site = Site::here());

}  // namespace opx
