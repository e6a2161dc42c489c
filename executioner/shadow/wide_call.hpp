#pragma once

#include <string_view>
#include <vector>

#include "executioner/op.hpp"
#include "opx/execute.hpp"

namespace opx::shadow {

/// Returns a new array of f64 in C order, which has elements but isn't written yet.
Array new_wide_array(const Layout& shaped_as);
/// Returns a narrow array in the dtype of its twin, and any other as it is.
Array widened(const Array& x);

/// A larger matrix isn't widened as a whole if `run_wide` can multiply it where it lies.
inline constexpr std::int64_t most_widened_elements = 64 << 10;

/// Runs an op in f64. It widens each array that is narrower, and a `dtype` among the attributes.
std::vector<Array> run_wide(const Op& op, std::vector<Array> operands, Attributes attributes);

/// Returns a real attribute, or `otherwise` if there is none. A complex one is NaN.
double number_in(const Attributes& attributes, std::string_view name, double otherwise);

}  // namespace opx::shadow
