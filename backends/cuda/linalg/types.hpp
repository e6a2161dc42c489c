#pragma once

// What the drivers of cuBLAS and cuSOLVER share.

#include <cuComplex.h>

#include <complex>
#include <type_traits>

#include "backends/cuda/runtime/gpu.hpp"
#include "backends/cuda/libraries/cublas.hpp"
#include "backends/cuda/runtime/libraries/cusolver.hpp"
#include "backends/plans/matrix.hpp"
#include "backends/precision.hpp"

namespace opx::cuda {

/// Each is made at its first use. The device's lock keeps two threads from using one at once.
struct LinalgHandles {
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  cusolverDnParams_t solver_params = nullptr;
};

/// Call it before the submission begins, so that it doesn't count as the device's time.
template <class Handle, class Create>
void make_handle(Gpu& gpu, Handle LinalgHandles::*handle, const Create& create) {
  const Exclusive exclusive(gpu);
  if (gpu.linalg == nullptr) gpu.linalg = new LinalgHandles;
  Handle made = gpu.linalg->*handle;  // A call that fails may leave anything there.
  if (made == nullptr) gpu.pool.making_room([&] { create(&made); });
  gpu.linalg->*handle = made;
}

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

}  // namespace opx::cuda
