#include "executioner/movement.hpp"

#include <utility>

#include "backends/plans/scan.hpp"
#include "executioner/device/residence.hpp"
#include "support/arithmetic.hpp"

namespace opx {

std::size_t checked_axis(const Call& call, std::int64_t axis, std::size_t rank) {
  if (const std::optional<std::size_t> wrapped = wrap_index(axis, rank)) return *wrapped;
  call.refuse<ShapeError>("{}", axes_problem({axis}, rank));
}

Array stretch_of(const Array& x, std::size_t axis, std::int64_t first, std::int64_t count) {
  Dims shape = x.shape();
  shape[axis] = count;
  return make_view(x, {std::move(shape), x.strides()}, first * x.strides()[axis]);
}

Array dense_copy(Execution& execution, const Array& x, DType dtype) {
  Array copy = execution.temporary(dtype, x.shape(), Order::c);
  execution.map_unchecked({}, {x}, copy);
  return copy;
}

Array reshaped_or_copied(Execution& execution, const Array& x, const Dims& shape) {
  if (std::optional<Dims> strides = reshaped_strides(layout_of(x), shape))
    return make_view(x, {shape, std::move(*strides)});
  execution.note_copy(x);
  return make_view(dense_copy(execution, x, x.dtype()), dense_layout(shape, Order::c));
}

Array flattened(Execution& execution, const Array& x) { return reshaped_or_copied(execution, x, {x.size()}); }

void accumulate_in_place(Execution& execution, const Array& counts) {
  if (counts.size() < 2) return;
  ScanPlan plan;
  plan.along = {counts.size(), {1, 0, 0, 1}, 1};
  point_at(plan.x, state_of(counts));
  point_at(plan.z, state_of(counts));
  execution.run_unchecked(plan);
}

Array host_copy(Execution& execution, const Array& x) {
  if (is_cpu(execution.device())) return dense_copy(execution, x, x.dtype());
  const Call& call = execution.call();
  Array host = allocate(x.dtype(), x.shape(), Order::c, Device::cpu(), call.op->name, call.site);
  on_behalf_of(call.op->name, call.site, [&] { download(x, host, call.site); });
  return host;
}

void fill_unchecked(Execution& execution, const Array& z, const Scalar& value, std::string_view name) {
  const Constant number = execution.call().constant(value, z.dtype(), name);
  if (z.size() == 0) return;
  MapPlan fill;
  fill.views[x_slot].dtype = z.dtype();
  fill.views[x_slot].constant = &number;
  plan_map(nullptr, nullptr, nullptr, state_of(z), fill);
  execution.run_unchecked(fill);
}

Array as_indices(Execution& execution, const Array& given) {
  return given.dtype() == DType::i64 && layout_of(given).dense_c ? given
                                                                 : dense_copy(execution, given, DType::i64);
}

std::optional<std::int64_t> first_bad_index(Execution& execution, const Array& indices, std::int64_t lowest,
                                            std::int64_t extent, bool rising) {
  if (indices.size() == 0) return std::nullopt;
  const Array answer = execution.answer();
  GatherPlan plan;
  plan.kind = GatherKind::check;
  point_at(plan.indices, state_of(indices));
  point_at(plan.z, state_of(answer));
  plan.loop.add({indices.size(), {0, 1}, 1});
  plan.lowest = lowest;
  plan.extent = extent;
  plan.rising = rising;
  execution.run_unchecked(plan);
  const std::int64_t from_end = execution.read(answer);
  return from_end == 0 ? std::nullopt : std::optional(indices.size() - from_end);
}

GatherPlan plan_gather(const Array& x, std::size_t axis, const Array& indices, const Array& z) {
  GatherPlan plan;
  point_at(plan.x, state_of(x));
  point_at(plan.indices, state_of(indices));
  point_at(plan.z, state_of(z));
  plan.extent = x.shape()[axis];
  plan.x_step = x.strides()[axis];
  const std::size_t index_rank = indices.shape().size();
  for (std::size_t next = z.shape().size(); next-- > 0;) {
    Axis steps{z.shape()[next], {0, 0, 0, z.strides()[next]}, plan.loop.size};
    if (next >= axis && next < axis + index_rank) {
      steps.strides[y_slot] = indices.strides()[next - axis];
    } else {
      steps.strides[x_slot] = x.strides()[next < axis ? next : next + 1 - index_rank];
    }
    plan.loop.add(steps);
  }
  sort_and_merge(plan.loop, z_slot, false);
  return plan;
}

GatherPlan plan_scatter(const Array& x, const Array& indices, const Array& z) {
  GatherPlan plan;
  point_at(plan.x, state_of(x));
  point_at(plan.indices, state_of(indices));
  point_at(plan.z, state_of(z));
  plan.extent = z.size();
  plan.z_step = z.strides()[0];
  plan.loop.add({x.size(), {x.strides()[0], 1}, 1});
  return plan;
}

Selection::Selection(Execution& execution, const Array& mask) : execution_(execution) {
  if (mask.size() == 0) return;
  const bool ready = mask.dtype() == DType::boolean && layout_of(mask).dense_c;
  flags_ = ready ? mask : dense_copy(execution, mask, DType::boolean);
  const std::int64_t blocks = divide_up(mask.size(), CompactPlan::block);
  const Array ends = execution.temporary(DType::i64, {blocks}, Order::c);
  execution.run_unchecked(plan_for(ends));
  accumulate_in_place(execution, ends);
  ends_ = ends;
  count_ = execution.read(blocks > 1 ? stretch_of(ends, 0, blocks - 1, 1) : ends);
}

CompactPlan Selection::plan_for(const Array& z) const {
  CompactPlan plan;
  point_at(plan.mask, state_of(flags_));
  plan.size = flags_.size();
  if (ends_.has_value()) point_at(plan.ends, state_of(ends_));
  point_at(plan.z, state_of(z));
  return plan;
}

void Selection::write_coordinates(std::size_t axis, const Array& z) const {
  if (count_ == 0) return;
  CompactPlan plan = plan_for(z);
  plan.kind = CompactKind::coordinates;
  const Dims& shape = flags_.shape();
  plan.extent = shape[axis];
  for (std::size_t inner = axis + 1; inner < shape.size(); ++inner) plan.divisor *= shape[inner];
  execution_.run_unchecked(plan);
}

void Selection::write_values(const Array& x, const Array& z) const {
  if (count_ == 0) return;
  const Array line = flattened(execution_, x);
  CompactPlan plan = plan_for(z);
  plan.kind = CompactKind::values;
  point_at(plan.x, state_of(line));
  plan.x_step = line.strides()[0];
  execution_.run_unchecked(plan);
}

}  // namespace opx
