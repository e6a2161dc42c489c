#include "ops/order/steps.hpp"

#include <new>

#include "backends/formula_id.hpp"
#include "executioner/movement.hpp"

namespace opx {

void sort_lines(Execution& execution, const Array& x, std::size_t axis, const formulas::KeyRule& rule,
                const Array& values, const Array& indices) {
  const Array& either = values.has_value() ? values : indices;
  if (either.size() == 0) return;
  SortPlan plan;
  plan.rule = rule;
  plan.kept = either.shape()[axis];
  point_at(plan.x, state_of(x));
  if (values.has_value()) point_at(plan.values, state_of(values));
  if (indices.has_value()) point_at(plan.indices, state_of(indices));
  for (std::size_t next = x.shape().size(); next-- > 0;) {
    const auto stride_of = [next](const Array& array) {
      return array.has_value() ? array.strides()[next] : 0;
    };
    const Axis steps{x.shape()[next], {stride_of(x), stride_of(indices), 0, stride_of(values)}, 0};
    if (next == axis) {
      plan.along = steps;
    } else {
      plan.lines.add(steps);
    }
  }
  sort_and_merge(plan.lines, x_slot, false);
  try {
    execution.run_unchecked(plan);
  } catch (const std::bad_alloc&) {
    execution.call().refuse<DeviceError>(
        "cpu is out of memory for the keys of {} elements. Free other arrays, or work in pieces.",
        plan.along.extent);
  }
}

SortedElements sorted_elements(Execution& execution, const Array& x, WithPositions with) {
  SortedElements sorted{execution.temporary(x.dtype(), {x.size()}, Order::c)};
  if (with == WithPositions::yes) sorted.positions = execution.temporary(DType::i64, {x.size()}, Order::c);
  if (x.size() > 0)
    sort_lines(execution, flattened(execution, x), 0, key_rule(x.dtype()), sorted.values, sorted.positions);
  return sorted;
}

void search_into(Execution& execution, formulas::Search search, const Array& sorted, const Array& values,
                 const Array& z) {
  if (z.size() == 0) return;
  if (sorted.size() == 0) return fill_unchecked(execution, z, search == formulas::Search::is_absent);
  const Array line = flattened(execution, values);
  const bool is_direct = layout_of(z).dense_c && !may_overlap(sorted, z) && !may_overlap(line, z);
  const Array target = is_direct ? z : execution.temporary(z.dtype(), z.shape(), Order::c);
  SearchPlan plan;
  plan.search = search;
  point_at(plan.sorted, state_of(sorted));
  plan.length = sorted.size();
  plan.sorted_step = sorted.strides()[0];
  point_at(plan.values, state_of(line));
  plan.count = line.size();
  plan.value_step = line.strides()[0];
  point_at(plan.z, state_of(target));
  execution.run_unchecked(plan);
  execution.copy(target, z);
  if (!is_direct) execution.note_copy(target);
}

void write_differences(Execution& execution, const Array& bounds, const Array& z) {
  execution.map_unchecked(mapping_of<formulas::Subtract>(),
                          {stretch_of(bounds, 0, 1, z.size()), stretch_of(bounds, 0, 0, z.size())}, z);
}

}  // namespace opx
