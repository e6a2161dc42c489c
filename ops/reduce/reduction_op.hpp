#pragma once

#include <limits>
#include <optional>

#include "executioner/call.hpp"
#include "executioner/short_call.hpp"

namespace opx {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Returns the op's result dtype for this input, or the wider dtype that the caller asked for.
DType reduced_dtype(const Call& call, DType input, std::optional<DType> asked);

/// Returns the dtype in which a sum with a floating-point result is computed.
constexpr DType float_arithmetic(DType input, DType result) {
  return dtypes::inexact.has(input) && dtypes::inexact.has(result) ? compute_dtype(part_dtype(result))
                                                                   : DType::f64;
}

/// The short path of a reduction of dense arrays of one shape, over all axes, the first ones or the last
/// ones.
bool try_short_reduction(ShortCall& call, const Reducing& reducing, const Axes& axes, bool keep_dims,
                         DType result);

}  // namespace opx
