#include "ops/elementwise_op.hpp"

#include "executioner/execution.hpp"
#include "ops/conditions.hpp"

namespace opx {
namespace {

/// Before anything is written, since a refused op leaves `out` as it was.
[[gnu::noinline]] void check_integer_y(Execution& execution, const Array& result) {
  const Call& call = execution.call();
  const DType dtype = execution.dtype();
  const bool divides = call.op->refuses == Refuses::zero_divisor;
  if (result.size() == 0 || !(divides ? dtypes::integers : dtypes::signed_integers).has(dtype)) return;
  bool refused = false;
  if (const Input& y = call.inputs[1]; y.array != nullptr) {
    refused = execution.count(*y.array, compile(divides ? cond::equal(0) : cond::less(0), dtype, call)) > 0;
  } else {
    const std::optional<Constant> whole = to_constant(*y.scalar, DType::u64);
    refused = divides ? whole && whole->as<std::uint64_t>() == 0 : !whole;
  }
  if (!refused) return;
  call.refuse<ArithmeticError>("y holds {}. Replace it, or convert to floats with astype.",
                               divides ? "a zero, and integers can't be divided by zero"
                                       : "a negative number, and integers have no negative powers");
}

[[gnu::noinline]] const Array& prepare_broadcast(Execution& execution, DType result) {
  return execution.prepare(result, execution.broadcast_shape());
}

/// One for each number of inputs, since a small op would notice the work of those that it doesn't have.
template <std::uint8_t inputs>
[[gnu::flatten, gnu::noinline]] Array run_formula(const Call& call, const Array& out,
                                                  std::span<const NamedNumber> numbers) {
  const Op& op = *call.op;
  const Input x = call.inputs[0];
  const Input y = inputs > 1 ? call.inputs[1] : Input();
  Execution execution({&op, call.site, {x, y, inputs > 2 ? call.inputs[2] : Input()}}, out);
  Parameters parameters;
  if (!numbers.empty()) parameters = convert_parameters(execution, numbers);
  const DType dtype = result_dtype(op.gives, execution.dtype());
  const Dims* const shape = inputs > 2 ? nullptr : &layout_of(*(x.array != nullptr ? x : y).array).shape;
  const bool one_shape = shape != nullptr && (y.array == nullptr || layout_of(*y.array).shape == *shape);
  const Array& result = one_shape ? execution.prepare(dtype, *shape) : prepare_broadcast(execution, dtype);
  if (op.refuses != Refuses::nothing) check_integer_y(execution, result);
  execution.map<inputs>({.kind = MapKind::formula,
                         .inputs = inputs,
                         .formula = op.formula,
                         .parameters = numbers.empty() ? nullptr : &parameters});
  return execution.finish();
}

}  // namespace

[[gnu::noinline]] Parameters convert_parameters(const Execution& execution,
                                                std::span<const NamedNumber> numbers) {
  Parameters parameters{};
  for (std::size_t i = 0; i < numbers.size(); ++i)
    parameters.at(i) =
        execution.call().constant(*numbers[i].value, compute_dtype(execution.dtype()), numbers[i].name);
  return parameters;
}

Array run_elementwise(const Call& call, const ElementwiseOptions& options,
                      std::span<const NamedNumber> numbers) {
  if (call.op->operands[1] == nullptr) return run_formula<1>(call, options.out, numbers);
  if (call.op->operands[2] == nullptr) return run_formula<2>(call, options.out, numbers);
  return run_formula<3>(call, options.out, numbers);
}

}  // namespace opx
