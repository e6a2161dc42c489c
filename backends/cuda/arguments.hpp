#pragma once

#include <cstdint>

namespace opx::cuda {
#include "backends/cuda/kernels/arguments.inc"
#include "backends/cuda/kernels/fused_arguments.inc"
#include "backends/cuda/kernels/linalg_arguments.inc"
}  // namespace opx::cuda
