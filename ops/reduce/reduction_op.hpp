#pragma once

// What the ops that reduce share: their axes, and the shape and dtypes of their work.

#include <limits>
#include <optional>

#include "executioner/call.hpp"

namespace opx {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Refuses an axis that is out of range.
AxisMask checked_axes(const Call& call, const Axes& axes, std::size_t rank);

Dims reduced_shape(const Dims& shape, AxisMask axes, bool keep_dims);

/// What the op gives for this input, or the wider dtype that was asked for.
DType reduced_dtype(const Call& call, DType input, std::optional<DType> asked);

/// What a sum of floats, or of anything that gives floats, is computed in.
constexpr DType float_arithmetic(DType input, DType result) {
  return dtypes::inexact.has(input) && dtypes::inexact.has(result) ? compute_dtype(part_dtype(result))
                                                                   : DType::f64;
}

}  // namespace opx
