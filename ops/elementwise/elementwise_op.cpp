#include "ops/elementwise/elementwise_op.hpp"

#include "executioner/dispatch.hpp"
#include "executioner/shadow/direct_call.hpp"
#include "ops/elementwise/short_map.hpp"

namespace opx {
namespace {

template <std::uint8_t inputs>
Array run_call(const Call& call, const Array& out, const FormulaOptions* options) {
  Parameters parameters;
  return dispatch(call, out, options != nullptr ? options->all : OptionsRef(),
                  [&](const Execution& execution) {
                    if (options != nullptr) parameters = options->parameters(execution);
                    return MapStep<inputs>{{.kind = MapKind::formula,
                                            .inputs = inputs,
                                            .formula = call.op->formula,
                                            .parameters = options != nullptr ? &parameters : nullptr},
                                           result_dtype(call.op->gives, execution.dtype())};
                  });
}

template <std::uint8_t inputs>
Array repeat_formula(const Call& call, const Array& out, const void* options) {
  const auto* const parameters = static_cast<const FormulaOptions*>(options);
  return inputs == 1 ? run_formula(*call.op, call.inputs[0], out, call.site, parameters)
                     : run_formula(*call.op, call.inputs[0], call.inputs[1], out, call.site, parameters);
}

template <std::uint8_t inputs>
[[gnu::flatten, gnu::noinline]] Array run_general_call(const Call& call, const Array& out,
                                                       const FormulaOptions* options) {
  if (shadow::is_direct(call, out)) [[unlikely]]
    return shadow::run_directly(call, out, {repeat_formula<inputs>, options});
  return run_call<inputs>(call, out, options);
}

template <std::uint8_t inputs>
Array run_short_or_general(const Call& call, const Array& out, const FormulaOptions* options) {
  const auto short_path = [&](ShortCall& short_call) {
    return options == nullptr && try_short_map<inputs>(short_call, call);
  };
  return dispatch(call, out, ShortPath{short_path},
                  [&](const Call& general) { return run_general_call<inputs>(general, out, options); });
}

}  // namespace

[[gnu::noinline]] Parameters FormulaOptions::parameters(const Execution& execution) const {
  Parameters converted{};
  for (std::size_t i = 0; i < count; ++i)
    converted.at(i) = execution.call().constant(numbers[i], compute_dtype(execution.dtype()), names[i]);
  return converted;
}

[[gnu::flatten, gnu::hot, gnu::noinline]] Array run_formula(const Op& op, Input x, const Array& out,
                                                            const Site& site, const FormulaOptions* options) {
  return run_short_or_general<1>({&op, site, {x}}, out, options);
}

[[gnu::flatten, gnu::hot, gnu::noinline]] Array run_formula(const Op& op, Input x, Input y, const Array& out,
                                                            const Site& site, const FormulaOptions* options) {
  return run_short_or_general<2>({&op, site, {x, y}}, out, options);
}

[[gnu::flatten, gnu::noinline]] Array run_formula(const Op& op, Input x, Input y, Input w, const Array& out,
                                                  const Site& site, const FormulaOptions* options) {
  return run_call<3>({&op, site, {x, y, w}}, out, options);
}

}  // namespace opx
