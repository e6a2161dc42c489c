#pragma once

/// @file
/// Elementwise logic and operations on bits, and the operators `&`, `|`, `^` and `~`, which also combine
/// `bool` masks. `operands.hpp` gives the rules that all elementwise ops share.
///
/// The ops named `logical_` take any real dtype, count a NaN as true, and return `bool` arrays.

#include "opx/operands.hpp"

namespace opx {

/// Returns true where x is 0.
OPX_API Array logical_not(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where neither x nor y is 0.
OPX_API Array logical_and(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// Returns true where x or y isn't 0.
OPX_API Array logical_or(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// Returns true where exactly one of x and y is 0.
OPX_API Array logical_xor(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// Returns `x & y`.
OPX_API Array bitwise_and(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// Returns `x | y`.
OPX_API Array bitwise_or(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// Returns `x ^ y`.
OPX_API Array bitwise_xor(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// Returns `x << y`. The result is 0 where y is negative, or is at least the dtype's width in bits.
OPX_API Array left_shift(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// Returns `x >> y`, which keeps x's sign. Where y is negative, or is at least the dtype's width in bits, the
/// result is -1 for a negative x and 0 otherwise.
OPX_API Array right_shift(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// Returns x with its bits rotated left by y, modulo the dtype's width.
OPX_API Array cyclic_shift_left(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                                Site site = Site::here());
/// Returns x with its bits rotated right by y, modulo the dtype's width.
OPX_API Array cyclic_shift_right(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                                 Site site = Site::here());
/// Returns `~x`, which for a `bool` is its opposite.
OPX_API Array bitwise_not(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

/// Returns `bitwise_not(x)`.
inline Array operator~(Operand x) { return bitwise_not(x.array, {}, x.site); }
/// Returns `bitwise_and(x, y)`.
inline Array operator&(Operand x, const Argument& y) { return bitwise_and(x.array, y, {}, x.site); }
/// Returns `bitwise_and(x, y)` for a number x.
inline Array operator&(const Scalar& x, Operand y) { return bitwise_and(x, y.array, {}, y.site); }
/// Returns `bitwise_or(x, y)`.
inline Array operator|(Operand x, const Argument& y) { return bitwise_or(x.array, y, {}, x.site); }
/// Returns `bitwise_or(x, y)` for a number x.
inline Array operator|(const Scalar& x, Operand y) { return bitwise_or(x, y.array, {}, y.site); }
/// Returns `bitwise_xor(x, y)`.
inline Array operator^(Operand x, const Argument& y) { return bitwise_xor(x.array, y, {}, x.site); }
/// Returns `bitwise_xor(x, y)` for a number x.
inline Array operator^(const Scalar& x, Operand y) { return bitwise_xor(x, y.array, {}, y.site); }
/// Writes `x & y` into x, and returns x.
inline Array operator&=(Operand x, const Argument& y) {
  return bitwise_and(x.array, y, {.out = x.array}, x.site);
}
/// Writes `x | y` into x, and returns x.
inline Array operator|=(Operand x, const Argument& y) {
  return bitwise_or(x.array, y, {.out = x.array}, x.site);
}
/// Writes `x ^ y` into x, and returns x.
inline Array operator^=(Operand x, const Argument& y) {
  return bitwise_xor(x.array, y, {.out = x.array}, x.site);
}

}  // namespace opx
