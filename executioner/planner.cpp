#include "executioner/planner.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace opx {
namespace {

bool continues(const Axis& inner, const Axis& outer, bool keep_index) {
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (outer.strides[slot] != inner.strides[slot] * inner.extent) return false;
  }
  return !keep_index || outer.index_stride == inner.index_stride * inner.extent;
}

}  // namespace

void run_forwards(Loop& loop, Slot leader, const std::array<View*, slot_count>& views) {
  for (Axis& axis : loop) {
    if (axis.strides[leader] >= 0) continue;
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      if (views[slot] != nullptr) views[slot]->offset += (axis.extent - 1) * axis.strides[slot];
      axis.strides[slot] = -axis.strides[slot];
    }
    loop.first_index += (axis.extent - 1) * axis.index_stride;
    axis.index_stride = -axis.index_stride;
  }
}

void sort_and_merge(Loop& loop, Slot leader, bool keep_index) {
  if (loop.rank < 2) return;
  const auto distance = [leader](const Axis& axis) {
    const std::int64_t step = std::abs(axis.strides[leader]);
    return std::pair(step == 0 ? std::numeric_limits<std::int64_t>::max() : step,
                     std::abs(axis.index_stride));
  };
  std::sort(loop.begin(), loop.end(),
            [&](const Axis& left, const Axis& right) { return distance(left) < distance(right); });
  Axis* merged = loop.begin();
  for (const Axis* axis = loop.begin() + 1; axis != loop.end(); ++axis) {
    if (continues(*merged, *axis, keep_index)) {
      merged->extent *= axis->extent;
    } else {
      *++merged = *axis;
    }
  }
  loop.rank = static_cast<std::size_t>(merged + 1 - loop.begin());
}

void plan_nested_map(const std::array<const ArrayState*, slot_count>& arrays, MapPlan& plan) {
  const Layout& z = arrays[z_slot]->layout;
  for (std::size_t axis = z.rank(); axis-- > 0;) {
    Axis next{z.shape[axis], {}, plan.loop.size};
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      if (arrays[slot] != nullptr)
        next.strides[slot] = broadcast_stride(arrays[slot]->layout, axis, z.rank());
    }
    plan.loop.add(next);
  }
  run_forwards(plan.loop, z_slot,
               {&plan.views[x_slot], &plan.views[y_slot], &plan.views[w_slot], &plan.views[z_slot]});
  sort_and_merge(plan.loop, z_slot, true);
}

void plan_reduce(const ArrayState& x, const ArrayState* y, const ArrayState& z, AxisMask axes,
                 ReducePlan& plan) {
  point_at(plan.x, x);
  if (y != nullptr) point_at(plan.y, *y);
  point_at(plan.z, z);
  const bool kept_dims = z.layout.rank() == x.layout.rank();
  std::size_t z_axis = z.layout.rank();
  for (std::size_t axis = x.layout.rank(); axis-- > 0;) {
    const bool reduced = has_axis(axes, axis);
    if (!reduced || kept_dims) --z_axis;
    Loop& loop = reduced ? plan.reduced : plan.kept;
    loop.add({x.layout.shape[axis],
              {x.layout.strides[axis], y != nullptr ? y->layout.strides[axis] : 0, 0,
               reduced ? 0 : z.layout.strides[z_axis]},
              loop.size});
  }
  const bool by_position = gives_index(plan.reduction);
  run_forwards(plan.kept, x_slot, {&plan.x, &plan.y, nullptr, &plan.z});
  if (!by_position) run_forwards(plan.reduced, x_slot, {&plan.x, &plan.y});
  sort_and_merge(plan.kept, x_slot, true);
  sort_and_merge(plan.reduced, x_slot, by_position);
}

bool same_elements(const ArrayState& input, const ArrayState& z) {
  if (&input == &z) return true;
  if (input.address() != z.address() || size_of(input.dtype) != size_of(z.dtype)) return false;
  const std::size_t rank = z.layout.rank();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (broadcast_stride(input.layout, axis, rank) != broadcast_stride(z.layout, axis, rank)) return false;
  }
  return true;
}

}  // namespace opx
