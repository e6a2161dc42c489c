#pragma once

#include "backends/plans/plan.hpp"
#include "executioner/call.hpp"
#include "opx/condition.hpp"

namespace opx {

/// Returns the values of `dtype` that meet a condition, as intervals. Every test is a comparison, so any
/// combination of tests selects a set of intervals, and one kernel serves all conditions.
Intervals compile(const Condition& condition, DType dtype, const Call& call);

}  // namespace opx
