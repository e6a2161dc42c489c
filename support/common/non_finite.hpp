#pragma once

#include <cstdint>

namespace opx {

/// A set of `nan_bit` and `inf_bit`.
using NonFiniteMask = std::uint8_t;
inline constexpr NonFiniteMask nan_bit = 1;
inline constexpr NonFiniteMask inf_bit = 2;

/// Returns what a result inherits from operands that hold these: a NaN from a NaN, and an Inf from either.
constexpr NonFiniteMask inherited_from(NonFiniteMask operands) {
  return operands == 0 ? 0 : (operands & nan_bit) | inf_bit;
}

}  // namespace opx
