#pragma once

#include <vector>

#include "backends/cuda/runtime/compile/kernel_id.hpp"
#include "backends/plans/fused.hpp"

namespace opx::cuda {

struct FusedKernel {
  KernelId id;
  /// The values for `ChainArguments::numbers`. Plans that differ only in these share a kernel.
  std::vector<Constant> numbers;
};

FusedKernel fused_kernel(const FusedPlan& plan);

}  // namespace opx::cuda
