#pragma once

#include <functional>

#include "backends/cuda/runtime/submission.hpp"

namespace opx::cuda {

/// Calls `launch(blocks, arguments)` for each pass of a reduction.
void launch_passes(Submission& submission, const ReducePlan& plan,
                   const std::function<void(std::int64_t, const ReduceArguments&)>& launch);

}  // namespace opx::cuda
