#pragma once

#include <cublas_v2.h>

#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

template <>
[[noreturn]] void throw_failure(const char* entry_point, cublasStatus_t status);

/// The calls that set cuBLAS up, and its one factorisation. Its other routines are in blas_driver.cpp.
struct Cublas {
  Library library = toolkit_library("cuBLAS", "libcublas.so.13", "libcublas.so.12");

  OPX_ENTRY_POINT(status_name, cublasGetStatusName);
  OPX_ENTRY_POINT(create, cublasCreate_v2);
  OPX_ENTRY_POINT(set_stream, cublasSetStream_v2);
  OPX_ENTRY_POINT(set_math_mode, cublasSetMathMode);

  OPX_ENTRY_POINT(sgetrf_batched, cublasSgetrfBatched);
  OPX_ENTRY_POINT(dgetrf_batched, cublasDgetrfBatched);
  OPX_ENTRY_POINT(cgetrf_batched, cublasCgetrfBatched);
  OPX_ENTRY_POINT(zgetrf_batched, cublasZgetrfBatched);
};

}  // namespace opx::cuda
