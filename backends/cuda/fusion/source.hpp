#pragma once

#include <vector>

#include "backends/cuda/runtime/compile/kernel_id.hpp"
#include "backends/plans/fused.hpp"

namespace opx::cuda {

struct FusedKernel {
  KernelId id;
  /// The values for `ChainArguments::numbers`. Plans that differ only in these share a kernel.
  std::vector<Constant> numbers;
  /// The number of elements that a thread computes, if there is no reduction.
  std::int64_t thread_elements = 0;
};

FusedKernel fused_kernel(const FusedPlan& plan);

}  // namespace opx::cuda
