#include "executioner/panic/cause.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "array/elements/convert.hpp"
#include "backends/findings.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {
namespace {

std::string overflow_of(DType dtype) {
  constexpr std::array limits{std::pair{DType::f16, "65504"}, std::pair{DType::bf16, "3.39e38"},
                              std::pair{DType::f32, "3.40e38"}, std::pair{DType::f64, "1.80e308"}};
  const DType part = part_dtype(dtype);
  const auto* const limit = std::ranges::find(limits, part, [](const auto& entry) { return entry.first; });
  if (limit == limits.end()) return "";
  return fmt::format("overflow of {}, whose largest value is {}", to_string(part), limit->second);
}

const char* cause_text(const Call& call, const BadElement& element, DType dtype) {
  const Causes& causes = call.op->causes;
  // A reduction's finite values aren't known.
  const double x = element.operands[x_slot].value_or(NAN);
  const double y = element.operands[y_slot].value_or(NAN);
  if (call.inputs[0].array != nullptr && call.inputs[0].array->size() == 0) return "{op} of no elements";
  if (!std::isnan(element.value)) {
    if (x == 0 && causes.inf_from_zero_x != nullptr) return causes.inf_from_zero_x;
    return y == 0 && causes.inf_from_zero_y != nullptr ? causes.inf_from_zero_y : causes.inf;
  }
  // A negative is outside the domain of real functions only.
  const bool is_real = !dtypes::complexes.has(dtype);
  if (is_real && (x < 0 || y < 0) && causes.nan_from_negative != nullptr) return causes.nan_from_negative;
  const auto is_inf = [](const std::optional<double>& value) { return value && std::isinf(*value); };
  return std::ranges::any_of(element.operands, is_inf) ? causes.nan_from_inf : causes.nan;
}

}  // namespace

std::string likely_cause(const Observation& observation, const BadElement& element) {
  if (observation.call.op->op_class == OpClass::custom) return "";
  const Call& call = observation.call;
  for (const Input& input : call.inputs) {
    const DType dtype = number_dtype(observation.result->dtype());
    const std::optional<Constant> held = input.scalar != nullptr && is_finite(*input.scalar)
                                             ? to_constant(*input.scalar, dtype)
                                             : std::nullopt;
    if (held && std::isinf(element_for_check(held->bytes.data(), dtype)))
      return fmt::format("the number {} is {} in {}", to_string(*input.scalar), to_string(*held, dtype),
                         to_string(dtype));
  }
  const DType dtype = observation.result->dtype();
  return fmt::format(fmt::runtime(cause_text(call, element, dtype)), fmt::arg("op", call.op->name),
                     fmt::arg("dtype", to_string(part_dtype(dtype))),
                     fmt::arg("overflow", overflow_of(dtype)));
}

}  // namespace opx
