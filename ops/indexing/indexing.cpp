#include "opx/indexing.hpp"

#include <utility>

#include "array/elements/convert.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/indexing/steps.hpp"

namespace opx {
namespace {

/// Returns the shape of the elements that the indices pick from the op's first operand.
Dims shape_picked_along(const Call& call, const Dims& whole, const Dims& indices, std::size_t axis) {
  const char* const name = call.op->operands[0];
  if (indices.size() != whole.size()) {
    call.refuse<ShapeError>(
        "{} has {} axes, and indices has {}. They must have as many; expand_dims or keep_dims can add one.",
        name, whole.size(), indices.size());
  }
  std::optional<Dims> shape = broadcast_shapes(spliced(whole, axis, 1, {1}), indices);
  if (!shape) {
    call.refuse<ShapeError>(
        "{0} and indices don't broadcast. Apart from axis {1}, their extents must be equal or 1; slice {0} "
        "to leave some of it out.",
        name, axis);
  }
  if (const auto problem = shape_problem(*shape)) call.refuse<ShapeError>("{}", *problem);
  return *std::move(shape);
}

/// Plans a move between x and z, of which `indexed` is the one that the indices point into.
GatherPlan plan_along_axis(const Array& x, const Array& indices, const Array& z, Slot indexed,
                           std::size_t axis, const Dims& shape) {
  GatherPlan plan;
  point_at(plan.x, state_of(x));
  point_at(plan.indices, state_of(indices));
  point_at(plan.z, state_of(z));
  const bool puts = indexed == z_slot;
  plan.kind = puts ? GatherKind::put : GatherKind::move;
  plan.extent = (puts ? z : x).shape()[axis];
  (puts ? plan.z_step : plan.x_step) = (puts ? z : x).strides()[axis];
  std::int64_t lines = 1;
  for (std::size_t next = shape.size(); next-- > 0;) {
    const auto stride = [&](const Array& array) {
      return broadcast_stride(layout_of(array), next, shape.size());
    };
    Axis steps{shape[next], {stride(x), stride(indices), 0, stride(z)}, lines};
    if (next == axis) {
      steps.strides[indexed] = 0;
      steps.strides[w_slot] = puts ? 1 : 0;
      steps.index_stride = 0;
    } else {
      lines *= shape[next];
    }
    plan.loop.add(steps);
  }
  sort_and_merge(plan.loop, puts ? x_slot : z_slot, puts);
  return plan;
}

const Array& target_of(const Call& call) {
  if (call.inputs[0].array == nullptr) call.refuse<DTypeError>("target is a number. Pass an array.");
  return *call.inputs[0].array;
}

/// Checks the target, and that the values broadcast to `shape`. Returns the array to write. `hint` ends the
/// message if they don't.
const Array& prepare_target(Execution& execution, const Dims& shape, std::string_view hint = "") {
  const Call& call = execution.call();
  const Array& target = *call.inputs[0].array;
  call.check_writable(target, "target");
  if (const auto problem = shape_problem(shape)) call.refuse<ShapeError>("{}", *problem);
  if (const Array* const values = call.inputs[2].array;
      values != nullptr && broadcast_shapes(values->shape(), shape) != shape) {
    call.refuse<ShapeError>(
        "values doesn't broadcast to {}, the shape of what the indices pick. Counted from the last axis, "
        "each of its extents must be the same or 1.{}",
        to_string(shape), hint);
  }
  execution.note_reach(dense_layout(shape, Order::c).size);
  return execution.prepare(target.dtype(), target.shape());
}

/// Returns x, or a copy of it if writing z could change it.
Array kept_apart_from(const Array& z, Execution& execution, const Array& x) {
  if (!may_overlap(x, z)) return x;
  execution.note_copy(x);
  return dense_copy(execution, x, x.dtype());
}

/// Returns the values as a resident array that doesn't overlap z. A number takes the dtype `of_number`.
Array values_to_place(Execution& execution, const Array& z, DType of_number) {
  const Input values = execution.call().inputs[2];
  if (values.array != nullptr) return kept_apart_from(z, execution, execution.resident(*values.array));
  Array number = execution.temporary(of_number, {}, Order::c);
  fill_unchecked(execution, number, *values.scalar, "values");
  return number;
}

Array run_put_along_axis(const Call& call, const PutAlongAxisOptions& options) {
  const Array& target = target_of(call);
  return dispatch(call, target, OptionsRef(options), [&](Execution& execution) {
    const Array& given = *call.inputs[1].array;
    const std::size_t axis = checked_axis(call, options.axis, target.shape().size());
    const Dims shape = shape_picked_along(call, target.shape(), given.shape(), axis);
    if (spliced(shape, axis, 1, {}) != spliced(target.shape(), axis, 1, {})) {
      call.refuse<ShapeError>(
          "indices doesn't broadcast to target. Apart from axis {}, each of its extents must be the same or "
          "1.",
          axis);
    }
    const Array& z = prepare_target(execution, shape);
    const Array indices = checked_indices(execution, execution.resident(given), z.shape()[axis], axis);
    if (z.size() == 0 || indices.size() == 0) return;
    execution.run(plan_along_axis(values_to_place(execution, z, z.dtype()),
                                  kept_apart_from(z, execution, indices), z, z_slot, axis, shape));
  });
}

/// A number that 16-bit floats can't hold is added as an f32.
DType dtype_of_addend(const Call& call, DType dtype) {
  const Scalar* const number = call.inputs[2].scalar;
  if (number == nullptr || !dtypes::halves.has(dtype)) return dtype;
  const auto value = call.constant(*number, DType::f32, "values").as<float>();
  return rounded_to(value, dtype) == value ? dtype : DType::f32;
}

Array run_scatter_add(const Call& call, const ScatterAddOptions& options) {
  const Array& target = target_of(call);
  return dispatch(call, target, OptionsRef(options), [&](Execution& execution) {
    const Dims whole = options.axis ? target.shape() : Dims{target.size()};
    const std::size_t axis = checked_axis(call, options.axis.value_or(0), whole.size());
    const Dims shape = spliced(whole, axis, 1, call.inputs[1].array->shape());
    constexpr std::string_view about_axis =
        "\nWithout axis, each index picks one element of the flattened target. To add rows, pass {.axis = "
        "0}.";
    const Array& result =
        prepare_target(execution, shape, options.axis || target.rank() < 2 ? "" : about_axis);
    const Array given = execution.resident(*call.inputs[1].array);
    const auto check_indices = [&] {
      return checked_indices(execution, given, whole[axis],
                             options.axis ? std::optional(axis) : std::nullopt);
    };
    // The CPU's driver finds a bad index in a pass that it makes anyway, but takes a large u64 as negative.
    const bool driver_checks = is_cpu(execution.device()) && given.dtype() != DType::u64 && result.size() > 0;
    const Array indices =
        kept_apart_from(result, execution, driver_checks ? as_indices(execution, given) : check_indices());
    if (result.size() == 0 || indices.size() == 0) return;
    const Array addends = values_to_place(execution, result, dtype_of_addend(call, result.dtype()));
    const Array values = reshaped_or_copied(execution, addends.broadcast_to(shape, call.site),
                                            spliced(whole, axis, 1, {indices.size()}));
    const Array z = options.axis ? result : flattened(execution, result);
    if (execution.run(plan_scatter_add(values, axis, indices, z)) != 0) check_indices();
    if (!may_overlap(z, result)) execution.copy(make_view(z, dense_layout(result.shape(), Order::c)), result);
  });
}

constexpr std::array indexing_rows{
    moving({.name = "take_along_axis",
            .operands = {"x", "indices"},
            .own_dtype_mask = 0b10,
            .own_dtypes = dtypes::integers,
            .by_name = calling<take_along_axis>,
            .summary = "From each line along an axis, the elements at that line's indices",
            .sharding = Sharding::along_axis}),
    moving({.name = "put_along_axis",
            .operands = {"target", "indices", "values"},
            .own_dtype_mask = 0b10,
            .own_dtypes = dtypes::integers,
            .takes_numbers = true,
            .by_name = calling<run_put_along_axis>,
            .summary = "In place: the values, where take_along_axis would read",
            .sharding = Sharding::along_axis}),
    Op{.name = "scatter_add",
       .op_class = OpClass::along_axes,
       .dtypes = dtypes::numbers,
       .operands = {"target", "indices", "values"},
       .own_dtype_mask = 0b10,
       .own_dtypes = dtypes::integers,
       .takes_numbers = true,
       .keeps_masks = true,
       .writes_in_part = true,
       .by_name = calling<run_scatter_add>,
       .nd4j = "ScatterAdd",
       .summary = "In place: adds the values where take would read",
       .causes = causes::addition,
       .sharding = Sharding::scatter_add},
};

const OpFamily indexing_family(indexing_rows);

}  // namespace

Array take_along_axis(const Array& x, const Array& indices, const TakeAlongAxisOptions& options, Site site) {
  const Call call{&row(indexing_rows, "take_along_axis"), site, {x, indices}};
  return dispatch(call, options, [&](Execution& execution) {
    const std::size_t axis = checked_axis(call, options.axis, x.shape().size());
    const Dims shape = shape_picked_along(call, x.shape(), indices.shape(), axis);
    const Array& z = execution.prepare(x.dtype(), shape, Order::c);
    execution.note_reach(z.size());
    const Array checked = checked_indices(execution, execution.resident(indices), x.shape()[axis], axis);
    const Array source = execution.resident(x);
    write_clear(execution, z, may_overlap(source, z) || may_overlap(checked, z), [&](const Array& target) {
      execution.run(plan_along_axis(source, checked, target, x_slot, axis, shape));
    });
  });
}

Array put_along_axis(const Array& target, const Array& indices, const Argument& values,
                     const PutAlongAxisOptions& options, Site site) {
  return run_put_along_axis({&row(indexing_rows, "put_along_axis"), site, {target, indices, values}},
                            options);
}

Array scatter_add(const Array& target, const Array& indices, const Argument& values,
                  const ScatterAddOptions& options, Site site) {
  return run_scatter_add({&row(indexing_rows, "scatter_add"), site, {target, indices, values}}, options);
}

}  // namespace opx
