#pragma once

#include "backends/plans/plan.hpp"
#include "executioner/call.hpp"
#include "opx/condition.hpp"

namespace opx {

/// The elements of `dtype` that meet a condition. Every test is a comparison, so however they are joined
/// they pick some intervals, and one kernel serves all conditions.
Intervals compile(const Condition& condition, DType dtype, const Call& call);

}  // namespace opx
