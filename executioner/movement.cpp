#include "executioner/movement.hpp"

#include <utility>

#include "backends/plans/compact.hpp"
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
  execution.map_aside({}, {x}, copy);
  return copy;
}

Array flattened(Execution& execution, const Array& x) {
  const Dims shape{x.size()};
  if (std::optional<Dims> strides = reshaped_strides(layout_of(x), shape))
    return make_view(x, {shape, std::move(*strides)});
  execution.note_copy(x);
  return make_view(dense_copy(execution, x, x.dtype()), dense_layout(shape, Order::c));
}

Array host_copy(Execution& execution, const Array& x) {
  if (is_cpu(execution.device())) return dense_copy(execution, x, x.dtype());
  const Call& call = execution.call();
  Array host = allocate(x.dtype(), x.shape(), Order::c, Device::cpu(), call.op->name, call.site);
  on_behalf_of(call.op->name, call.site, [&] { download(x, host, call.site); });
  return host;
}

void fill_aside(Execution& execution, const Array& z, const Scalar& value, std::string_view name) {
  const Constant number = execution.call().constant(value, z.dtype(), name);
  if (z.size() == 0) return;
  MapPlan fill;
  fill.views[x_slot].dtype = z.dtype();
  fill.views[x_slot].constant = &number;
  plan_map(nullptr, nullptr, nullptr, state_of(z), fill);
  execution.run_aside(fill);
}

ScanPlan plan_scan(Scan scan, const Array& x, const Array& z, std::size_t axis, bool exclusive,
                   bool reverse) {
  ScanPlan plan;
  plan.scan = scan;
  point_at(plan.x, state_of(x));
  point_at(plan.z, state_of(z));
  std::int64_t index_stride = 1;
  for (std::size_t next = z.shape().size(); next-- > 0; index_stride *= z.shape()[next]) {
    const Axis steps{z.shape()[next], {x.strides()[next], 0, 0, z.strides()[next]}, index_stride};
    if (next == axis) {
      plan.along = steps;
    } else {
      plan.lines.add(steps);
    }
  }

  Axis& along = plan.along;
  const auto skip_in_z = [&](std::int64_t positions) {
    plan.z.offset += positions * along.strides[z_slot];
    plan.lines.first_index += positions * along.index_stride;
  };
  if (reverse) {
    plan.x.offset += (along.extent - 1) * along.strides[x_slot];
    skip_in_z(along.extent - 1);
    for (std::int64_t& stride : along.strides) stride = -stride;
    along.index_stride = -along.index_stride;
  }
  if (exclusive) {
    skip_in_z(1);
    --along.extent;
  }
  run_forwards(plan.lines, z_slot, {&plan.x, nullptr, nullptr, &plan.z});
  sort_and_merge(plan.lines, z_slot, true);
  return plan;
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
  execution.run_aside(plan);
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
  execution.run_aside(plan_for(ends));
  if (blocks > 1) execution.run_aside(plan_scan(Scan::sum, ends, ends, 0));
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
  execution_.run_aside(plan);
}

void Selection::write_values(const Array& x, const Array& z) const {
  if (count_ == 0) return;
  const Array line = flattened(execution_, x);
  CompactPlan plan = plan_for(z);
  plan.kind = CompactKind::values;
  point_at(plan.x, state_of(line));
  plan.x_step = line.strides()[0];
  execution_.run_aside(plan);
}

}  // namespace opx
