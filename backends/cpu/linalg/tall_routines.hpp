#pragma once

// BLAS runs trsm and syrk on a long table with short rows at a fraction of its speed, so opx has its own.

#include "backends/findings.hpp"
#include "backends/plans/blas.hpp"

namespace opx::cpu {

/// Whether `run_tall` takes the plan. A tall trsm reads its right-hand sides from `start` if the plan has
/// one, so c then needn't hold them.
bool is_tall(const BlasPlan& plan);

/// `call_blas` runs a plan with no guard, for the repair of what has left the range.
Findings run_tall(const BlasPlan& plan, Watch watch, int threads, void (*call_blas)(const BlasPlan&));

}  // namespace opx::cpu
