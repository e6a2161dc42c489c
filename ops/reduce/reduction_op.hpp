#pragma once

#include <limits>
#include <optional>

#include "executioner/call.hpp"

namespace opx {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Returns the op's result dtype for this input, or the wider dtype that the caller asked for.
DType reduced_dtype(const Call& call, DType input, std::optional<DType> asked);

/// Returns the dtype in which a sum with a floating-point result is computed.
constexpr DType float_arithmetic(DType input, DType result) {
  return dtypes::inexact.has(input) && dtypes::inexact.has(result) ? compute_dtype(part_dtype(result))
                                                                   : DType::f64;
}

}  // namespace opx
