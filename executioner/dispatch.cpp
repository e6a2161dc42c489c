#include "executioner/dispatch.hpp"

#include "executioner/movement.hpp"
#include "executioner/several_results.hpp"

namespace opx {
namespace {

/// Returns the array of the option that has batch axes, or a handle to nothing.
Array batched_option_of(const Op& op, OptionsRef options) {
  if (op.items.option == nullptr) return {};
  Attributes attributes;
  options.put_into(attributes, op);
  const auto found = attributes.find(op.items.option);
  return found != attributes.end() ? *found->second.get_if<Array>() : Array();
}

/// Returns the shard of any of the call's arrays, or null.
const Shard* shard_in(const Call& call, const Array& out, OptionsRef options) {
  for (const Input& input : call.inputs) {
    if (const Shard* const shard = input.array != nullptr ? shard_of(*input.array) : nullptr) return shard;
  }
  // The caller's options keep this shard alive.
  if (const Shard* const shard = shard_of(batched_option_of(*call.op, options))) return shard;
  return shard_of(out);
}

std::vector<Array> run_sharded_call(const Call& call, const Array& out, OptionsRef options) {
  if (active_tracer != nullptr)
    call.refuse<ConfigError>("a fused function can't capture a sharded array. Pass it as an argument.");
  const Op& op = *call.op;
  ShardedCall sharded{
      .op = op.name,
      .sharding = op.sharding,
      .merging = op.merging,
      .by_magnitude = op.reduction == Reduction::argamax || op.reduction == Reduction::argamin,
      .items = op.items,
      .attributes = Observation{.call = call, .options = options}.attributes(),
      .out = out,
      .site = call.site};
  for (const Input& input : call.inputs) {
    if (input.array == nullptr) continue;
    if (!input.array->has_value()) state_for(op.name, *input.array, call.site);
    sharded.operands.push_back(*input.array);
  }
  const Array option = batched_option_of(op, options);
  if (option.has_value()) sharded.operands.push_back(option);

  std::vector<Array> results(1);
  sharded.on_parts = [&](std::vector<Array> parts, const Array& target) {
    Attributes attributes = sharded.attributes;
    // An op that takes no `out` writes its first operand.
    if (target.has_value() && op.by_name.takes_out) attributes["out"] = target;
    if (option.has_value()) {
      attributes[op.items.option] = parts.back();
      parts.pop_back();
    }
    results = execute(sharded.op, parts, attributes, sharded.site);
    return results[0];
  };
  const Array first = shard_in(call, out, options)->partition->run(sharded);
  results[0] = first;
  // All results of an op are sharded along the same axis, counted from the first.
  if (const Shard* const shard = shard_of(first)) {
    for (std::size_t i = 1; i < results.size(); ++i)
      results[i] = make_sharded({results[i], shard->axis, shard->partition});
  }
  return results;
}

/// Such a reduction gives one of the elements, or its position, and so needs at least one.
bool picks_an_element(Reduction reduction) {
  return reduction == Reduction::max || reduction == Reduction::min || reduction == Reduction::norm_min ||
         finds_extreme(reduction);
}

}  // namespace

// `Execution` refuses the sharded arrays of any other op, and those in any other option.
bool Dispatcher::goes_across_ranks(Call call, const Array& out, OptionsRef options) {
  return call.op->sharding != Sharding::refused && shard_in(call, out, options) != nullptr;
}

Array Dispatcher::run_across_ranks(Call call, const Array& out, OptionsRef options) {
  return run_sharded_call(call, out, options)[0];
}

bool ResultPlaces::fill_across_ranks(const Call& call, const Array& out, OptionsRef options) const {
  if (!Dispatcher::goes_across_ranks(call, out, options)) return false;
  const std::vector<Array> results = run_sharded_call(call, out, options);
  std::size_t next = 0;
  for (Array* const place : all) {
    if (place != nullptr) *place = results.at(next++);
  }
  return true;
}

Array Dispatcher::trace(const Execution& execution, const ReduceStep& step) {
  return active_tracer->note_reduction(execution.observation(), step);
}

void Dispatcher::run(Execution& execution, ReduceStep& step) {
  const Call& call = execution.call();
  const Array& x = *call.inputs[0].array;
  const Dims& shape = x.shape();
  const AxisMask axes = call.checked_axes(step.axes, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (has_axis(axes, axis) && shape[axis] == 0 && picks_an_element(call.op->reduction))
      call.refuse<ShapeError>("axis {} is empty, and there is no {} of nothing. Check size() first.", axis,
                              call.op->name);
  }
  execution.prepare(step.dtype, reduced_shape(shape, axes, step.keep_dims));
  step.reducing.condition = &step.condition;
  const Array resident = execution.resident(x);
  if (dtypes::complexes.has(x.dtype())) {
    execution.reduce(step.reducing, axes, part_of(resident, ComplexPart::real),
                     part_of(resident, ComplexPart::imaginary));
  } else {
    execution.reduce(step.reducing, axes, resident);
  }
  if (step.axes.listed()) execution.note_tad(axes);
}

const Array& Dispatcher::prepare_broadcast(Execution& execution, DType dtype) {
  return execution.prepare(dtype, execution.broadcast_shape());
}

// This comes before anything is written, since a refused op leaves `out` as it was.
void Dispatcher::check_integer_y(Execution& execution, const Array& result) {
  const Call& call = execution.call();
  const DType dtype = execution.dtype();
  const bool divides = call.op->refuses == Refuses::zero_divisor;
  if (result.size() == 0 || !(divides ? dtypes::integers : dtypes::signed_integers).has(dtype)) return;
  bool refused = false;
  if (const Input& y = call.inputs[1]; y.array != nullptr) {
    // The test is on the bits, since compiling a condition takes as long as a small op.
    const std::uint64_t all_ones = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
    refused =
        execution.count(*y.array, divides ? Intervals{{0, 0}} : Intervals{{all_ones / 2 + 1, all_ones}}) > 0;
  } else {
    const std::optional<Constant> whole = to_constant(*y.scalar, DType::u64);
    refused = divides ? whole && whole->as<std::uint64_t>() == 0 : !whole;
  }
  if (!refused) return;
  call.refuse<ArithmeticError>("y holds {}. Replace it, or convert to floats with astype.",
                               divides ? "a zero, and integers can't be divided by zero"
                                       : "a negative number, and integers have no negative powers");
}

void Dispatcher::fill_with_answer_for_integers(Execution& execution, const Array& result) {
  fill_unchecked(execution, result, *execution.call().op->of_integers, "the result");
}

}  // namespace opx
