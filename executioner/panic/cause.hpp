#pragma once

#include <string>

namespace opx {

struct BadElement;
struct Observation;

/// How an op makes a NaN or an Inf, in a message's words. A text may use the fields `{op}`, `{dtype}` and
/// `{overflow}`. A null text doesn't apply.
struct Causes {
  const char* nan = "a step inside the op overflowed {dtype} or divided by 0";
  const char* nan_from_inf = "inf - inf, or 0 * inf";
  const char* nan_from_negative = nullptr;
  const char* inf = "{overflow}";
  const char* inf_from_zero_x = nullptr;
  const char* inf_from_zero_y = nullptr;
};

/// These are the causes that several ops share.
namespace causes {
inline constexpr Causes addition{.nan_from_inf = "inf - inf"};
inline constexpr Causes multiplication{.nan_from_inf = "0 * inf"};
inline constexpr Causes division{
    .nan = "0 / 0", .nan_from_inf = "inf / inf", .inf_from_zero_y = "division by 0"};
inline constexpr Causes remainder{.nan = "remainder by 0", .nan_from_inf = "{op} of inf"};
inline constexpr Causes periodic{.nan_from_inf = "{op} of inf"};
inline constexpr Causes logarithm{.nan_from_negative = "log of a negative", .inf = "log of 0"};
inline constexpr Causes root{.nan_from_negative = "square root of a negative",
                             .inf_from_zero_x = "division by 0"};
inline constexpr Causes variance{.nan = "no more values than ddof", .nan_from_inf = "inf - inf"};
inline constexpr Causes entropy{.nan = "log of a negative"};
inline constexpr Causes substitution{.nan = "0 / 0: a 0 on the diagonal",
                                     .inf = "a 0 on the diagonal, or {overflow}"};

/// Returns the causes of a function that is NaN outside its domain, whether or not the operand is finite.
consteval Causes domain(const char* nan, const char* inf = Causes().inf) {
  return {.nan = nan, .nan_from_inf = nan, .inf = inf};
}
}  // namespace causes

/// Says why the op made this element. It returns an empty string for a custom op.
std::string likely_cause(const Observation& observation, const BadElement& element);

}  // namespace opx
