#pragma once

// Turns layouts into loops: broadcast, sorted into the order of memory, and merged where they are seamless.

#include <array>

#include "array/state.hpp"
#include "backends/plan.hpp"

namespace opx {

/// In place: building a View aside and copying it stalls the CPU for longer than a small op's arithmetic
/// takes.
inline void point_at(View& view, const ArrayState& array) {
  view.buffer = array.buffer.get();
  view.offset = array.offset;
  view.dtype = array.dtype;
}

/// Fills in the loop, and the views of the arrays. Null stands for a number or for no operand.
void plan_map(const std::array<const ArrayState*, slot_count>& arrays, MapPlan& plan);

/// Fills in the loops and the views. `z` may have kept the reduced axes or not.
void plan_reduce(const ArrayState& x, const ArrayState& z, AxisMask axes, ReducePlan& plan);

/// Whether `input`, broadcast to `z`'s shape, is exactly `z`'s elements, so that a map can work in place.
bool same_elements(const ArrayState& input, const ArrayState& z);

}  // namespace opx
