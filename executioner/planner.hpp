#pragma once

// The planner turns layouts into loops: it broadcasts axes, sorts them by stride and merges contiguous ones.

#include <array>

#include "array/state.hpp"
#include "backends/plans/plan.hpp"

namespace opx {

/// Works in place, since copying a new View stalls the CPU for longer than a small op's arithmetic takes.
inline void point_at(View& view, const ArrayState& array) {
  view.buffer = array.buffer.get();
  view.offset = array.offset;
  view.dtype = array.dtype;
}

/// Reverses the axes that run backwards through the `leader`'s memory. The view of an unused slot is null.
void run_forwards(Loop& loop, Slot leader, const std::array<View*, slot_count>& views);
/// Sorts the axes by the `leader`'s strides, and merges those that are contiguous in every slot and, if
/// `keep_index`, in the row-major index too.
void sort_and_merge(Loop& loop, Slot leader, bool keep_index);

/// Builds `plan_map`'s loop for any layouts.
void plan_nested_map(const std::array<const ArrayState*, slot_count>& arrays, MapPlan& plan);

/// Fills in the loop, and the views of the arrays. Null stands for a number or for no operand.
[[gnu::always_inline]] inline void plan_map(const ArrayState* x, const ArrayState* y, const ArrayState* w,
                                            const ArrayState& z, MapPlan& plan) {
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
  const bool w_fits = fits_line(w_slot, w);
  if (!fits_line(z_slot, &z) || !x_fits || !y_fits || !w_fits) return plan_nested_map({x, y, w, &z}, plan);
  plan.one_line = true;
  line.extent = plan.loop.size = size;
  line.index_stride = 1;
  plan.loop.rank = 1;
}

/// Fills in the loops and the views. `y` is null or has x's shape. `z` may have kept the reduced axes or not.
void plan_reduce(const ArrayState& x, const ArrayState* y, const ArrayState& z, AxisMask axes,
                 ReducePlan& plan);

/// Whether `input`, broadcast to `z`'s shape, is exactly `z`'s elements, so that a map can work in place.
bool same_elements(const ArrayState& input, const ArrayState& z);

}  // namespace opx
