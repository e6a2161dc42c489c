#pragma once

#include "backends/cpu/runtime/threads.hpp"
#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// Runs a summation that pairs each TAD of x with each of y, tiled as a matrix product is. Returns false if
/// the plan is of another kind, if a result isn't finite, or if a step may have left the range. z then holds
/// anything.
bool try_all_pairs(const ReducePlan& plan, const Team& team);

}  // namespace opx::cpu
