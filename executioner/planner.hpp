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

/// `plan_map`'s loop, for any layouts.
void plan_nested_map(const std::array<const ArrayState*, slot_count>& arrays, MapPlan& plan);

/// Fills in the loop, and the views of the arrays. Null stands for a number or for no operand.
[[gnu::always_inline]] inline void plan_map(const ArrayState* x, const ArrayState* y, const ArrayState& z,
                                            MapPlan& plan) {
  const std::int64_t size = z.layout.size;
  Axis& line = plan.loop.axes[0];
  const auto fits_line = [&](Slot slot, const ArrayState* array) {
    line.strides[slot] = 0;
    if (array == nullptr) return true;
    point_at(plan.views[slot], *array);
    if (array->layout.size != size) return array->layout.size == 1;
    line.strides[slot] = 1;
    return array->layout.dense_c;
  };
  const bool x_fits = fits_line(x_slot, x);
  const bool y_fits = fits_line(y_slot, y);
  if (!fits_line(z_slot, &z) || !x_fits || !y_fits) return plan_nested_map({x, y, &z}, plan);
  plan.one_line = true;
  line.extent = plan.loop.size = size;
  line.index_stride = 1;
  plan.loop.rank = 1;
}

/// Fills in the loops and the views. `z` may have kept the reduced axes or not.
void plan_reduce(const ArrayState& x, const ArrayState& z, AxisMask axes, ReducePlan& plan);

/// Whether `input`, broadcast to `z`'s shape, is exactly `z`'s elements, so that a map can work in place.
bool same_elements(const ArrayState& input, const ArrayState& z);

}  // namespace opx
