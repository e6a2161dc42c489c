#pragma once

#include <cstdint>

namespace opx::cuda {
// clang-format off
#include "backends/cuda/runtime/kernels/arguments.inc"
#include "backends/cuda/fusion/arguments.inc"
#include "backends/cuda/linalg/arguments.inc"
// clang-format on
}  // namespace opx::cuda
