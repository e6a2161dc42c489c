#include "ops/elementwise_op.hpp"

#include "executioner/execution.hpp"
#include "executioner/movement.hpp"
#include "executioner/sharded.hpp"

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
    // By their bits, since compiling a condition takes as long as a small op.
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

[[gnu::noinline]] const Array& prepare_broadcast(Execution& execution, DType result) {
  return execution.prepare(result, execution.broadcast_shape());
}

[[gnu::noinline]] Array trace_formula(const Execution& execution, Mapping mapping, DType result) {
  return active_tracer->note_map(execution.observation(), mapping,
                                 std::span(execution.call().inputs).first(mapping.inputs), execution.dtype(),
                                 result);
}

struct NumberOptions {
  void operator()(Attributes& attributes) const {
    for (const NamedNumber& number : numbers) {
      put(attributes, number.name,
          number.is_flag ? Attribute(to_constant(*number.value, DType::boolean)->as<bool>())
                         : Attribute(*number.value));
    }
  }

  NamedNumbers numbers;
};

template <std::uint8_t inputs>
Array run_call(const Call& call, const Array& out, NamedNumbers numbers) {
  const NumberOptions options{numbers};
  if (is_sharded(call, out)) [[unlikely]]
    return run_sharded(call, out, OptionsRef(options));
  Execution execution(call, out);
  const Op& op = *call.op;
  const Input x = call.inputs[0];
  const Input y = call.inputs[1];
  Parameters parameters;
  if (!numbers.empty()) {
    parameters = convert_parameters(execution, numbers);
    execution.note_options(OptionsRef(options));
  }
  const DType dtype = result_dtype(op.gives, execution.dtype());
  const Mapping mapping{.kind = MapKind::formula,
                        .inputs = inputs,
                        .formula = op.formula,
                        .parameters = numbers.empty() ? nullptr : &parameters};
  if (active_tracer != nullptr) [[unlikely]]
    return trace_formula(execution, mapping, dtype);
  const Dims* const shape = inputs > 2 ? nullptr : &layout_of(*(x.array != nullptr ? x : y).array).shape;
  const bool one_shape = shape != nullptr && (y.array == nullptr || layout_of(*y.array).shape == *shape);
  const Array& result = one_shape ? execution.prepare(dtype, *shape) : prepare_broadcast(execution, dtype);
  if (op.refuses != Refuses::nothing) check_integer_y(execution, result);
  if (inputs == 1 && op.of_integers && !dtypes::inexact.has(execution.dtype())) [[unlikely]] {
    fill_aside(execution, result, *op.of_integers, "the result");
  } else {
    execution.map<inputs>(mapping);
  }
  return execution.finish();
}

}  // namespace

[[gnu::noinline]] Parameters convert_parameters(const Execution& execution, NamedNumbers numbers) {
  Parameters parameters{};
  for (std::size_t i = 0; i < numbers.size(); ++i)
    parameters.at(i) =
        execution.call().constant(*numbers[i].value, compute_dtype(execution.dtype()), numbers[i].name);
  return parameters;
}

[[gnu::flatten, gnu::noinline]] Array run_formula(const Op& op, Input x, const Array& out, const Site& site,
                                                  NamedNumbers numbers) {
  return run_call<1>({&op, site, {x}}, out, numbers);
}

[[gnu::flatten, gnu::noinline]] Array run_formula(const Op& op, Input x, Input y, const Array& out,
                                                  const Site& site, NamedNumbers numbers) {
  return run_call<2>({&op, site, {x, y}}, out, numbers);
}

[[gnu::flatten, gnu::noinline]] Array run_formula(const Op& op, Input x, Input y, Input w, const Array& out,
                                                  const Site& site, NamedNumbers numbers) {
  return run_call<3>({&op, site, {x, y, w}}, out, numbers);
}

}  // namespace opx
