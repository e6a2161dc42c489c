#include "ops/indexing/steps.hpp"

namespace opx {

Dims spliced(const Dims& shape, std::size_t axis, std::size_t count, const Dims& inserted) {
  Dims result;
  for (std::size_t kept = 0; kept < axis; ++kept) result.push_back(shape[kept]);
  for (const std::int64_t extent : inserted) result.push_back(extent);
  for (std::size_t kept = axis + count; kept < shape.size(); ++kept) result.push_back(shape[kept]);
  return result;
}

std::string index_text(Execution& execution, const Array& given, const Array& indices,
                       std::int64_t position) {
  const Array element = host_copy(execution, make_view(indices, dense_layout({}, Order::c), position));
  return to_string(Constant::of(*reinterpret_cast<const std::int64_t*>(state_of(element).address())),
                   given.dtype() == DType::u64 ? DType::u64 : DType::i64);
}

Array checked_indices(Execution& execution, const Array& given, std::int64_t extent,
                      std::optional<std::size_t> axis) {
  // A u64 past the greatest i64 turns negative here, and mustn't count from the end.
  const bool is_signed = dtypes::signed_integers.has(given.dtype());
  Array indices = as_indices(execution, given);
  const std::optional<std::int64_t> bad =
      first_bad_index(execution, indices, is_signed ? -extent : 0, extent);
  if (!bad) return indices;
  const std::string name = execution.call().op->operands[0];
  execution.call().refuse<ShapeError>("indices{} is {}, but {} has {} element(s). {}",
                                      given.rank() > 0 ? to_string(unravel(*bad, given.shape())) : "",
                                      index_text(execution, given, indices, *bad),
                                      axis ? fmt::format("axis {} of {}", *axis, name) : name, extent,
                                      extent > 0 ? fmt::format("Use {} to {}.", -extent, extent - 1)
                                                 : "Nothing can be taken from it or put into it.");
}

ScatterAddPlan plan_scatter_add(const Array& values, std::size_t axis, const Array& indices, const Array& z) {
  ScatterAddPlan plan;
  point_at(plan.values, state_of(values));
  point_at(plan.indices, state_of(indices));
  point_at(plan.z, state_of(z));
  plan.count = indices.size();
  plan.extent = z.shape()[axis];
  plan.value_step = values.strides()[axis];
  plan.z_step = z.strides()[axis];
  std::int64_t index_stride = 1;
  for (std::size_t next = z.shape().size(); next-- > 0; index_stride *= z.shape()[next]) {
    if (next == axis) {
      plan.index_step = index_stride;
    } else {
      plan.slice.add({z.shape()[next], {values.strides()[next], 0, 0, z.strides()[next]}, index_stride});
    }
  }
  run_forwards(plan.slice, z_slot, {&plan.values, nullptr, nullptr, &plan.z});
  sort_and_merge(plan.slice, z_slot, true);
  return plan;
}

}  // namespace opx
