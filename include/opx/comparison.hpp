#pragma once

#include <string>
#include <string_view>

#include "opx/creation.hpp"
#include "opx/operands.hpp"

namespace opx {

struct EpsilonOptions {
  Scalar eps = 1e-12;
  Array out{};
  OPX_FIELDS(eps, out)
};

struct CloseOptions {
  Scalar rtol = 1e-5;
  Scalar atol = 1e-8;
  bool equal_nan = false;
  Array out{};
  OPX_FIELDS(rtol, atol, equal_nan, out)
};

struct AllCloseOptions {
  Scalar rtol = 1e-5;
  Scalar atol = 1e-8;
  bool equal_nan = false;
  OPX_FIELDS(rtol, atol, equal_nan)
};

struct ThresholdOptions {
  Scalar threshold = 0;
  Array out{};
  OPX_FIELDS(threshold, out)
};

struct ErrorThresholdOptions {
  Scalar threshold = 0;
  Scalar min_absolute = 0;
  Array out{};
  OPX_FIELDS(threshold, min_absolute, out)
};

// The tests return `bool` arrays. A NaN is unequal to everything, and neither less nor greater. The six
// comparisons also take two arrays of text, which they order by code point.

/// Returns true where x, or either of its parts, is NaN.
OPX_API Array isnan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x, or either of its parts, is infinite.
OPX_API Array isinf(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x is neither NaN nor infinite.
OPX_API Array isfinite(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x is NaN or infinite.
OPX_API Array is_inf_or_nan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x > 0.
OPX_API Array is_positive(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x < 0.
OPX_API Array is_negative(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where a float has its sign bit set, as -0 has.
OPX_API Array signbit(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x == y.
OPX_API Array equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// Returns true where x != y.
OPX_API Array not_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// Returns true where x < y.
OPX_API Array less(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                   Site site = Site::here());
/// Returns true where x <= y.
OPX_API Array less_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// Returns true where x > y.
OPX_API Array greater(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// Returns true where x >= y.
OPX_API Array greater_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// Returns true where abs(x - y) <= eps. An infinity is at a distance of 0 from itself.
OPX_API Array epsilon(const Argument& x, const Argument& y, const EpsilonOptions& options = {},
                      Site site = Site::here());
/// Returns true where abs(x - y) <= atol + rtol * abs(y), or they are the same infinity.
OPX_API Array isclose(const Argument& x, const Argument& y, const CloseOptions& options = {},
                      Site site = Site::here());
/// abs(x - y) / (abs(x) + abs(y)). It is 0 where x == y, and otherwise 1 beside an infinity.
OPX_API Array relative_error(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                             Site site = Site::here());
/// 1 where relative_error is above threshold, else 0.
OPX_API Array binary_relative_error(const Argument& x, const Argument& y,
                                    const ThresholdOptions& options = {}, Site site = Site::here());
/// 1 where relative_error is above threshold and abs(x - y) >= min_absolute, else 0.
OPX_API Array binary_minimum_absolute_relative_error(const Argument& x, const Argument& y,
                                                     const ErrorThresholdOptions& options = {},
                                                     Site site = Site::here());

/// Returns whether `isclose` holds everywhere.
OPX_API bool allclose(const Argument& x, const Argument& y, const AllCloseOptions& options = {},
                      Site site = Site::here());

inline Array operator==(Operand x, const Argument& y) { return equal(x.array, y, {}, x.site); }
inline Array operator==(const Scalar& x, Operand y) { return equal(x, y.array, {}, y.site); }
inline Array operator!=(Operand x, const Argument& y) { return not_equal(x.array, y, {}, x.site); }
inline Array operator!=(const Scalar& x, Operand y) { return not_equal(x, y.array, {}, y.site); }
inline Array operator<(Operand x, const Argument& y) { return less(x.array, y, {}, x.site); }
inline Array operator<(const Scalar& x, Operand y) { return less(x, y.array, {}, y.site); }
inline Array operator<=(Operand x, const Argument& y) { return less_equal(x.array, y, {}, x.site); }
inline Array operator<=(const Scalar& x, Operand y) { return less_equal(x, y.array, {}, y.site); }
inline Array operator>(Operand x, const Argument& y) { return greater(x.array, y, {}, x.site); }
inline Array operator>(const Scalar& x, Operand y) { return greater(x, y.array, {}, y.site); }
inline Array operator>=(Operand x, const Argument& y) { return greater_equal(x.array, y, {}, x.site); }
inline Array operator>=(const Scalar& x, Operand y) { return greater_equal(x, y.array, {}, y.site); }

/// Compares each element of a `utf8` array with one string.
template <std::convertible_to<std::string_view> Text>
Array operator==(Operand x, const Text& y) {
  return equal(x.array, detail::copy_strings({std::string(std::string_view(y))}, {}, x.site), {}, x.site);
}
template <std::convertible_to<std::string_view> Text>
Array operator!=(Operand x, const Text& y) {
  return not_equal(x.array, detail::copy_strings({std::string(std::string_view(y))}, {}, x.site), {}, x.site);
}

}  // namespace opx
