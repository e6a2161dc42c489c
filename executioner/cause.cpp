#include "executioner/cause.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "array/elements/convert.hpp"

namespace opx {
namespace {

/// The op and the values that one bad element came from.
struct Clues {
  [[nodiscard]] bool is(std::initializer_list<std::string_view> names) const {
    return std::ranges::find(names, std::string_view(call.op->name)) != names.end();
  }

  const Call& call;
  DType dtype;
  /// NaN where a value is unknown, as a reduction's finite ones are.
  double x;
  double y;
  bool had_inf;
};

std::string overflow_of(DType dtype) {
  constexpr std::array limits{std::pair{DType::f16, "65504"}, std::pair{DType::bf16, "3.39e38"},
                              std::pair{DType::f32, "3.40e38"}, std::pair{DType::f64, "1.80e308"}};
  const DType part = part_dtype(dtype);
  const auto* const limit = std::ranges::find(limits, part, [](const auto& entry) { return entry.first; });
  return fmt::format("overflow of {}, whose largest value is {}", to_string(part), limit->second);
}

std::string cause_of_inf(const Clues& seen) {
  if (seen.is({"divide", "floor_divide", "truncate_div"}) && seen.y == 0) return "division by 0";
  if (seen.is({"reciprocal", "rsqrt"}) && seen.x == 0) return "division by 0";
  if (seen.is({"log", "log2", "log10"}) || (seen.is({"log_x"}) && seen.x == 0) || seen.is({"log1p"}))
    return "log of 0";
  if (seen.is({"log_x"})) return "log to the base 1";
  if (seen.is({"arctanh"})) return "arctanh of 1 or -1";
  if (seen.is({"power"}) && seen.x == 0) return "0 to a negative power";
  if (seen.is({"linalg.trsm", "linalg.trsv"})) return "a 0 on the diagonal, or " + overflow_of(seen.dtype);
  return overflow_of(seen.dtype);
}

std::string cause_of_nan_from_inf(const Clues& seen) {
  if (seen.is({"add", "subtract", "squared_subtract", "sum", "nansum", "mean", "nanmean", "cumsum", "var",
               "stddev", "softmax", "log_softmax"}))
    return "inf - inf";
  if (seen.is({"multiply", "prod", "cumprod", "linalg.scal"})) return "0 * inf";
  if (seen.is({"divide", "floor_divide", "truncate_div", "softsign"})) return "inf / inf";
  if (seen.is({"sin", "cos", "tan", "remainder", "fmod", "ieee_remainder"}))
    return fmt::format("{} of inf", seen.call.op->name);
  return "inf - inf, or 0 * inf";
}

std::string cause_of_nan(const Clues& seen) {
  const char* const name = seen.call.op->name;
  if (seen.is({"log", "log2", "log10", "log1p"}) || (seen.is({"log_x"}) && (seen.x < 0 || seen.y < 0)))
    return "log of a negative";
  if (seen.is({"sqrt", "rsqrt"})) return "square root of a negative";
  if (seen.is({"arcsin", "arccos", "arctanh"})) return fmt::format("{} of a value outside [-1, 1]", name);
  if (seen.is({"arccosh"})) return "arccosh of a value below 1";
  if (seen.is({"power"})) return "a negative to a power that isn't whole";
  if (seen.is({"igamma", "igammac"}))
    return fmt::format("{} of a negative, or of two zeros or infinities", name);
  if (seen.had_inf) return cause_of_nan_from_inf(seen);
  if (seen.is({"divide", "floor_divide", "truncate_div", "log_x"})) return "0 / 0";
  if (seen.is({"remainder", "fmod", "ieee_remainder"})) return "remainder by 0";
  const Array* const x = seen.call.inputs[0].array;
  if (x != nullptr && x->size() == 0) return fmt::format("{} of no elements", name);
  if (seen.is({"nanmean"})) return "mean of nothing but NaN";
  if (seen.is({"var", "stddev"})) return "no more values than ddof, or " + overflow_of(seen.dtype);
  if (seen.is({"entropy", "log_entropy", "shannon_entropy"})) return "log of 0 or of a negative";
  if (seen.is({"cosine_similarity", "cosine_distance", "jaccard_distance"}))
    return "a vector is all zeros, or its squares overflow or vanish";
  if (seen.is({"linalg.trsm", "linalg.trsv"})) return "0 / 0: a 0 on the diagonal";
  return fmt::format("a step inside the op overflowed {} or divided by 0", to_string(part_dtype(seen.dtype)));
}

}  // namespace

std::string likely_cause(const Observation& observation, const BadElement& element) {
  if (observation.call.op->op_class == OpClass::host) return "";
  const Call& call = observation.call;
  for (const Input& input : call.inputs) {
    const DType dtype = observation.result->dtype();
    const std::optional<Constant> held = input.scalar != nullptr && is_finite(*input.scalar)
                                             ? to_constant(*input.scalar, dtype)
                                             : std::nullopt;
    if (held && std::isinf(judged_element(held->bytes.data(), dtype)))
      return fmt::format("the number {} is {} in {}", to_string(*input.scalar), to_string(*held, dtype),
                         to_string(dtype));
  }
  const Clues seen{
      observation.call, observation.result->dtype(), element.operands[x_slot].value_or(NAN),
      element.operands[y_slot].value_or(NAN),
      std::ranges::any_of(element.operands, [](const auto& value) { return value && std::isinf(*value); })};
  if (std::isnan(element.value)) return cause_of_nan(seen);
  const Array* const x = observation.call.inputs[0].array;
  if (x != nullptr && x->size() == 0) return fmt::format("{} of no elements", observation.call.op->name);
  return cause_of_inf(seen);
}

}  // namespace opx
