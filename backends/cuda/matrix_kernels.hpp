#pragma once

// The kernels that work around cuBLAS and cuSOLVER.

#include "backends/cuda/kernel_id.hpp"

namespace opx::cuda {

namespace skeletons {
inline constexpr Skeleton scale{"scale", "MatrixArguments", first_type};
inline constexpr Skeleton mirror{"mirror", "MatrixArguments", first_type};
inline constexpr Skeleton find_nan{"find_nan", "MatrixArguments", first_type};
inline constexpr Skeleton survey{"survey", "MatrixArguments", first_type};
inline constexpr Skeleton judge_matrix{"judge_matrix", "MatrixArguments", first_type};
}  // namespace skeletons

inline KernelId matrix_kernel(const Skeleton* skeleton, DType dtype) { return {skeleton, {dtype}}; }

}  // namespace opx::cuda
