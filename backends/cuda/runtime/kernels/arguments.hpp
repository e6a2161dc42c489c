#pragma once

#include <cstdint>

namespace opx::cuda {
#include "backends/cuda/runtime/kernels/arguments.inc"
#include "backends/cuda/fusion/arguments.inc"
#include "backends/cuda/linalg/arguments.inc"
}  // namespace opx::cuda
