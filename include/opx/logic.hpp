#pragma once

#include "opx/operands.hpp"

namespace opx {

// The logical ops give `bool`, and take NaN for true.

/// Returns true where x is 0.
OPX_API Array logical_not(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());
/// Returns true where neither x nor y is 0.
OPX_API Array logical_and(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// Returns true where x or y isn't 0.
OPX_API Array logical_or(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// Returns true where just one of x and y is 0.
OPX_API Array logical_xor(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// x & y.
OPX_API Array bitwise_and(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// x | y.
OPX_API Array bitwise_or(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// x ^ y.
OPX_API Array bitwise_xor(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// x << y; 0 if y is negative, or the width or more.
OPX_API Array left_shift(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                         Site site = Site::here());
/// x >> y, keeping the sign; 0 or -1 if y is negative, or the width or more.
OPX_API Array right_shift(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                          Site site = Site::here());
/// x's bits rotated left by y modulo the width.
OPX_API Array cyclic_shift_left(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                                Site site = Site::here());
/// x's bits rotated right by y modulo the width.
OPX_API Array cyclic_shift_right(const Argument& x, const Argument& y, const ElementwiseOptions& options = {},
                                 Site site = Site::here());
/// ~x, which for `bool` is its opposite.
OPX_API Array bitwise_not(const Array& x, const ElementwiseOptions& options = {}, Site site = Site::here());

inline Array operator~(Operand x) { return bitwise_not(x.array, {}, x.site); }
inline Array operator&(Operand x, const Argument& y) { return bitwise_and(x.array, y, {}, x.site); }
inline Array operator&(const Scalar& x, Operand y) { return bitwise_and(x, y.array, {}, y.site); }
inline Array operator|(Operand x, const Argument& y) { return bitwise_or(x.array, y, {}, x.site); }
inline Array operator|(const Scalar& x, Operand y) { return bitwise_or(x, y.array, {}, y.site); }
inline Array operator^(Operand x, const Argument& y) { return bitwise_xor(x.array, y, {}, x.site); }
inline Array operator^(const Scalar& x, Operand y) { return bitwise_xor(x, y.array, {}, y.site); }
inline Array operator&=(Operand x, const Argument& y) {
  return bitwise_and(x.array, y, {.out = x.array}, x.site);
}
inline Array operator|=(Operand x, const Argument& y) {
  return bitwise_or(x.array, y, {.out = x.array}, x.site);
}
inline Array operator^=(Operand x, const Argument& y) {
  return bitwise_xor(x.array, y, {.out = x.array}, x.site);
}

}  // namespace opx
