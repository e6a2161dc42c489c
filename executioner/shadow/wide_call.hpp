#pragma once

#include <string_view>
#include <vector>

#include "executioner/op.hpp"
#include "opx/execute.hpp"

namespace opx::shadow {

/// Runs an op in f64. It widens each array that is narrower, and a `dtype` among the attributes.
std::vector<Array> run_wide(const Op& op, std::vector<Array> operands, Attributes attributes);

/// Returns a real attribute, or `otherwise` if there is none. A complex one is NaN.
double number_in(const Attributes& attributes, std::string_view name, double otherwise);

}  // namespace opx::shadow
