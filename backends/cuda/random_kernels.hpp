#pragma once

#include "backends/cuda/runtime/kernels/arguments.hpp"
#include "backends/cuda/runtime/compile/kernel_id.hpp"
#include "backends/plans/random.hpp"

namespace opx::cuda {

#include "backends/cuda/kernels/random_arguments.inc"

inline constexpr Skeleton draw_skeleton{"draw", "RandomArguments", first_type};
inline constexpr Skeleton sample_skeleton{"sample", "RandomArguments", nullptr};

/// For the continuous and tossed draws, in f32 or f64.
inline KernelId draw_kernel(DType compute) { return {&draw_skeleton, {compute}}; }
/// For the others.
inline KernelId sample_kernel() { return {&sample_skeleton}; }

}  // namespace opx::cuda
