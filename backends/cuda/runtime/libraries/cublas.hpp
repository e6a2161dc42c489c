#pragma once

#include <cublas_v2.h>

#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

template <>
[[noreturn]] void throw_failure(const char* entry_point, cublasStatus_t status);

/// The calls that set cuBLAS up. Its routines are in blas_driver.cpp, beside their use.
struct Cublas {
  Library library = toolkit_library("cuBLAS", "libcublas.so.13", "libcublas.so.12");

  OPX_ENTRY_POINT(status_name, cublasGetStatusName);
  OPX_ENTRY_POINT(create, cublasCreate_v2);
  OPX_ENTRY_POINT(set_stream, cublasSetStream_v2);
  OPX_ENTRY_POINT(set_math_mode, cublasSetMathMode);
};

}  // namespace opx::cuda
