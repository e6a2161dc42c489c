#pragma once

// This file translates opx's types and options for cuBLAS and cuSOLVER.

#include <cuComplex.h>

#include <type_traits>

#include "backends/cuda/runtime/libraries/cublas.hpp"
#include "backends/cuda/runtime/libraries/cusolver.hpp"
#include "backends/plans/matrix.hpp"
#include "backends/precision.hpp"

namespace opx::cuda {

/// The libraries' type for `T`.
template <class T>
using Native =
    std::conditional_t<!ComplexElement<T>, T, decltype(in_precision<T>(cuComplex{}, cuDoubleComplex{}))>;

constexpr cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f32: return CUDA_R_32F;
    case DType::f64: return CUDA_R_64F;
    case DType::c64: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

constexpr cublasFillMode_t fill_mode(Uplo uplo) {
  return uplo == Uplo::lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
}

constexpr cublasSideMode_t side_mode(Side side) {
  return side == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
}

}  // namespace opx::cuda
