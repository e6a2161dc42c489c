#pragma once

#include "backends/plans/plan.hpp"

namespace opx::cpu {

bool has_simpler_plan(const ReducePlan& plan);

/// Returns a plan for the same results that needs no gathering or widening. A sum of bools is a count. A sum
/// or mean of complex numbers is a real one that keeps one more axis, along which the two parts lie.
ReducePlan simpler_plan(const ReducePlan& plan);

}  // namespace opx::cpu
