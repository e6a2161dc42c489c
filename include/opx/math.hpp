#pragma once

#include "opx/operands.hpp"

namespace opx {

// These take floats, and give what C gives for NaN, infinities and zeros. `sqrt`, `exp` and `log` also take
// complex numbers.

/// The square root of x.
OPX_API Array sqrt(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// 1 / sqrt(x).
OPX_API Array rsqrt(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// e to the power of x.
OPX_API Array exp(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// exp(x) - 1, accurate near 0.
OPX_API Array expm1(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The natural logarithm of x.
OPX_API Array log(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// log(1 + x), accurate near 0.
OPX_API Array log1p(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The logarithm to base 2.
OPX_API Array log2(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The logarithm to base 10.
OPX_API Array log10(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The sine.
OPX_API Array sin(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The cosine.
OPX_API Array cos(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The tangent.
OPX_API Array tan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The inverse sine.
OPX_API Array arcsin(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The inverse cosine.
OPX_API Array arccos(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The inverse tangent.
OPX_API Array arctan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The hyperbolic sine.
OPX_API Array sinh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The hyperbolic cosine.
OPX_API Array cosh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The hyperbolic tangent.
OPX_API Array tanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The inverse hyperbolic sine.
OPX_API Array arcsinh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The inverse hyperbolic cosine.
OPX_API Array arccosh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The inverse hyperbolic tangent.
OPX_API Array arctanh(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The error function.
OPX_API Array erf(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// 1 - erf(x), accurate for large x.
OPX_API Array erfc(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// The angle of the point (x, y), with y first as in C.
OPX_API Array arctan2(const Argument& y, const Argument& x, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// sqrt(x * x + y * y), with no needless overflow.
OPX_API Array hypot(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// log(x) / log(base).
OPX_API Array log_x(const Argument& x, const Argument& base, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// log(exp(x) + exp(y)), with no needless overflow.
OPX_API Array logaddexp(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// The magnitude of x, with the sign of y.
OPX_API Array copysign(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                       Site site = Site::here());
/// The next value of the dtype after x, toward y; or y if the two are equal.
OPX_API Array nextafter(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// The regularised lower incomplete gamma function.
OPX_API Array igamma(const Argument& a, const Argument& x, const ElementwiseOptions& options = {},
                     Site site = Site::here());
/// The regularised upper incomplete gamma function.
OPX_API Array igammac(const Argument& a, const Argument& x, const ElementwiseOptions& options = {},
                      Site site = Site::here());

}  // namespace opx
