#include "ops/support/reference.hpp"

#include <algorithm>
#include <cmath>

namespace opx::test {
namespace {

bool is_reduced(const Call& call, std::int64_t axis) {
  const std::int64_t rank = std::ssize(call.inputs[0].shape);
  return !call.axes || std::ranges::any_of(*call.axes, [=](std::int64_t given) {
    return given == axis || given + rank == axis;
  });
}

// The input's shape, with the reduced axes alone or the kept ones alone; the rest have extent 1.
Shape part_of_shape(const Call& call, bool reduced) {
  Shape shape = call.inputs[0].shape;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (is_reduced(call, axis) != reduced) shape[axis] = 1;
  }
  return shape;
}

Shape broadcast_shape(const std::vector<View>& inputs) {
  Shape shape;
  for (const View& input : inputs) {
    while (shape.size() < input.shape.size()) shape.insert(shape.begin(), 1);
    const std::size_t missing = shape.size() - input.shape.size();
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] != 1) shape[missing + axis] = input.shape[axis];
    }
  }
  return shape;
}

Values read_broadcast(View view, const Shape& shape) {
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = 0;
  }
  view.strides.insert(view.strides.begin(), shape.size() - view.shape.size(), 0);
  view.shape = shape;
  return view.read();
}

Expectation expect(const Call& call, DType result, const Values& values) {
  const Terms terms{values, result, call.ddof, call.predicate ? &*call.predicate : nullptr};
  return {.answer = call.op.formula(terms),
          .nan_is_new = std::ranges::none_of(values, [](Real x) { return std::isnan(x); }),
          .inf_is_new = std::ranges::all_of(values, [](Real x) { return std::isfinite(x); })};
}

Reference map_elements(const Call& call) {
  const DType dtype = call.inputs[0].dtype;
  const bool is_float = format_of(dtype).is_float;
  const Shape shape = result_shape(call);
  std::vector<Values> operands;
  operands.reserve(2);
  for (const View& input : call.inputs) operands.push_back(read_broadcast(input, shape));
  if (call.number) {
    const Real given = call.number->value;
    const Real number = is_float ? round_to(dtype, static_cast<double>(given)) : given;
    operands.insert(call.number->first ? operands.begin() : operands.end(), Values(size_of(shape), number));
  }
  if (call.op.name == "divide" && !is_float && std::ranges::count(operands[1], 0) > 0) {
    return {.refusal = "ArithmeticError"};
  }

  const DType result = result_dtype(call);
  Reference reference;
  reference.elements.reserve(operands[0].size());
  Values values(operands.size());
  for (std::size_t i = 0; i < operands[0].size(); ++i) {
    for (std::size_t k = 0; k < operands.size(); ++k) values[k] = operands[k][i];
    reference.elements.push_back(expect(call, result, values));
  }
  return reference;
}

Reference reduce_elements(const Call& call) {
  if (call.op.needs_a_value && reduced_count(call) == 0) return {.refusal = "ShapeError"};
  const Values input = call.inputs[0].read();
  const Shape strides = strides_of(call.inputs[0].shape);
  const std::vector<std::int64_t> steps = offsets_of(part_of_shape(call, true), strides);

  const DType result = result_dtype(call);
  Reference reference;
  Values values(steps.size());
  for (const std::int64_t start : offsets_of(part_of_shape(call, false), strides)) {
    for (std::size_t k = 0; k < steps.size(); ++k) values[k] = input[start + steps[k]];
    reference.elements.push_back(expect(call, result, values));
  }
  return reference;
}

}  // namespace

DType result_dtype(const Call& call) {
  const DType input = call.inputs[0].dtype;
  const Format& format = format_of(input);
  if (call.dtype) return *call.dtype;
  if (call.op.gives == Gives::i64) return DType::i64;
  if (call.op.gives == Gives::mask) return DType::boolean;
  if (call.op.gives == Gives::same || format.is_float) return input;
  if (call.op.gives == Gives::real) return DType::f64;
  return format.lowest < 0 || input == DType::boolean ? DType::i64 : DType::u64;
}

Shape result_shape(const Call& call) {
  if (!call.op.reduces()) return broadcast_shape(call.inputs);
  const Shape kept = part_of_shape(call, false);
  Shape shape;
  for (std::int64_t axis = 0; axis < std::ssize(kept); ++axis) {
    if (call.keep_dims || !is_reduced(call, axis)) shape.push_back(kept[axis]);
  }
  return shape;
}

std::int64_t reduced_count(const Call& call) { return size_of(part_of_shape(call, true)); }

bool may_widen(const Op& op, DType input, DType result) {
  if (op.gives == Gives::real && !format_of(result).is_float) return false;
  return holds_all(result, input) || (!format_of(input).is_float && holds_all(result, DType::f32));
}

Reference reference_for(const Call& call) {
  const DType input = call.inputs[0].dtype;
  if (!call.op.accepts(input) || call.inputs.back().dtype != input ||
      (call.dtype && !may_widen(call.op, input, *call.dtype))) {
    return {.refusal = "DTypeError"};
  }
  return call.op.reduces() ? reduce_elements(call) : map_elements(call);
}

bool satisfies(DType dtype, Real actual, const Answer& answer) {
  if (!format_of(dtype).is_float) return actual == answer.value;
  if (std::isinf(answer.slack)) return true;
  if (std::isnan(answer.value) || std::isnan(actual)) return std::isnan(answer.value) && std::isnan(actual);
  if (actual == round_to(dtype, answer.value)) {
    return answer.any_sign_of_zero || std::signbit(actual) == std::signbit(answer.value);
  }
  if (std::isinf(answer.value)) return false;
  const Real slack = answer.slack + answer.ulps * ulp(dtype, answer.value);
  if (std::isinf(actual)) return actual == round_to(dtype, answer.value + std::copysign(slack, actual));
  return std::abs(actual - answer.value) <= slack;
}

}  // namespace opx::test
