#pragma once

/// @file
/// Elementwise tests and comparisons, and their operators. `operands.hpp` gives the rules that all
/// elementwise ops share.
///
/// The tests return `bool` arrays. A NaN is unequal to everything, and neither less nor greater. The six
/// comparisons also take two arrays of text. They order text by code point, and put the result on the default
/// device.

#include <string>
#include <string_view>

#include "opx/creation.hpp"
#include "opx/operands.hpp"

namespace opx {

/// The options of `epsilon`.
struct EpsilonOptions {
  /// The greatest difference that counts as equal.
  Scalar eps = 1e-12;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(eps, out)
};

/// The options of `isclose`.
struct CloseOptions {
  /// The relative tolerance.
  Scalar rtol = 1e-5;
  /// The absolute tolerance.
  Scalar atol = 1e-8;
  /// Whether two NaNs count as close.
  bool equal_nan = false;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(rtol, atol, equal_nan, out)
};

/// The options of `allclose`.
struct AllCloseOptions {
  /// The relative tolerance.
  Scalar rtol = 1e-5;
  /// The absolute tolerance.
  Scalar atol = 1e-8;
  /// Whether two NaNs count as close.
  bool equal_nan = false;
  OPX_FIELDS(rtol, atol, equal_nan)
};

/// The options of `binary_relative_error`.
struct ThresholdOptions {
  /// The greatest relative error that gives 0.
  Scalar threshold = 0;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(threshold, out)
};

/// The options of `binary_minimum_absolute_relative_error`.
struct ErrorThresholdOptions {
  /// The greatest relative error that gives 0.
  Scalar threshold = 0;
  /// A difference below this gives 0, whatever the relative error is.
  Scalar min_absolute = 0;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(threshold, min_absolute, out)
};

/// Returns true where x, or either of its parts, is NaN.
OPX_API Array isnan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x, or either of its parts, is infinite.
OPX_API Array isinf(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x is neither NaN nor infinite.
OPX_API Array isfinite(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where x is NaN or infinite.
OPX_API Array is_inf_or_nan(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where `x > 0`.
OPX_API Array is_positive(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where `x < 0`.
OPX_API Array is_negative(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where a float has its sign bit set, as -0 has and a NaN may have. The sign of a NaN is
/// unspecified after arithmetic or a cast, and so is that of a 16-bit NaN on a GPU.
OPX_API Array signbit(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where `x == y`.
OPX_API Array equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                    Site site = Site::here());
/// Returns true where `x != y`.
OPX_API Array not_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                        Site site = Site::here());
/// Returns true where `x < y`.
OPX_API Array less(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                   Site site = Site::here());
/// Returns true where `x <= y`.
OPX_API Array less_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// Returns true where `x > y`.
OPX_API Array greater(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                      Site site = Site::here());
/// Returns true where `x >= y`.
OPX_API Array greater_equal(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                            Site site = Site::here());
/// Returns true where `abs(x - y) <= eps`. An infinity is at a distance of 0 from itself.
OPX_API Array epsilon(const Argument& x, const Argument& y, const EpsilonOptions& options = {},
                      Site site = Site::here());
/// Returns true where `abs(x - y) <= atol + rtol * abs(y)`, or where x and y are the same infinity.
OPX_API Array isclose(const Argument& x, const Argument& y, const CloseOptions& options = {},
                      Site site = Site::here());
/// Returns `abs(x - y) / (abs(x) + abs(y))`. It is 0 where x equals y, and otherwise 1 beside an infinity.
OPX_API Array relative_error(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                             Site site = Site::here());
/// Returns 1 where `relative_error(x, y)` is above `threshold`, and 0 elsewhere.
OPX_API Array binary_relative_error(const Argument& x, const Argument& y,
                                    const ThresholdOptions& options = {}, Site site = Site::here());
/// Returns 1 where `relative_error(x, y)` is above `threshold` and `abs(x - y) >= min_absolute`, and 0
/// elsewhere.
OPX_API Array binary_minimum_absolute_relative_error(const Argument& x, const Argument& y,
                                                     const ErrorThresholdOptions& options = {},
                                                     Site site = Site::here());

/// Returns whether `isclose` holds everywhere. It takes a byte of memory for each pair of elements.
OPX_API bool allclose(const Argument& x, const Argument& y, const AllCloseOptions& options = {},
                      Site site = Site::here());

/// Returns the `bool` array `equal(x, y)`.
inline Array operator==(Operand x, const Argument& y) { return equal(x.array, y, {}, x.site); }
/// Returns `equal(x, y)` for a number x.
inline Array operator==(const Scalar& x, Operand y) { return equal(x, y.array, {}, y.site); }
/// Returns the `bool` array `not_equal(x, y)`.
inline Array operator!=(Operand x, const Argument& y) { return not_equal(x.array, y, {}, x.site); }
/// Returns `not_equal(x, y)` for a number x.
inline Array operator!=(const Scalar& x, Operand y) { return not_equal(x, y.array, {}, y.site); }
/// Returns the `bool` array `less(x, y)`.
inline Array operator<(Operand x, const Argument& y) { return less(x.array, y, {}, x.site); }
/// Returns `less(x, y)` for a number x.
inline Array operator<(const Scalar& x, Operand y) { return less(x, y.array, {}, y.site); }
/// Returns the `bool` array `less_equal(x, y)`.
inline Array operator<=(Operand x, const Argument& y) { return less_equal(x.array, y, {}, x.site); }
/// Returns `less_equal(x, y)` for a number x.
inline Array operator<=(const Scalar& x, Operand y) { return less_equal(x, y.array, {}, y.site); }
/// Returns the `bool` array `greater(x, y)`.
inline Array operator>(Operand x, const Argument& y) { return greater(x.array, y, {}, x.site); }
/// Returns `greater(x, y)` for a number x.
inline Array operator>(const Scalar& x, Operand y) { return greater(x, y.array, {}, y.site); }
/// Returns the `bool` array `greater_equal(x, y)`.
inline Array operator>=(Operand x, const Argument& y) { return greater_equal(x.array, y, {}, x.site); }
/// Returns `greater_equal(x, y)` for a number x.
inline Array operator>=(const Scalar& x, Operand y) { return greater_equal(x, y.array, {}, y.site); }

/// Returns true where an element of a `utf8` array equals the string y.
template <std::convertible_to<std::string_view> Text>
Array operator==(Operand x, const Text& y) {
  return equal(x.array, detail::copy_strings({std::string(std::string_view(y))}, {}, x.site), {}, x.site);
}
/// Returns true where an element of a `utf8` array differs from the string y.
template <std::convertible_to<std::string_view> Text>
Array operator!=(Operand x, const Text& y) {
  return not_equal(x.array, detail::copy_strings({std::string(std::string_view(y))}, {}, x.site), {}, x.site);
}

}  // namespace opx
