#pragma once

// opx relies on these rules of cuBLAS, which are from its header, excerpts of its manual, and the rules of
// BLAS.
//
// - A handle belongs to the context that made it.
// - Matrices are column-major, sizes have 32 bits, and alpha and beta are on the host. opx itself handles an
//   alpha of 0 and an empty sum.
// - An operand is conjugated only as it is transposed. A complex syrk or syr2k takes no `CUBLAS_OP_C`, and
//   herk no `CUBLAS_OP_T`.
// - In level 2, m and n are those of the matrix as it is stored. An increment can't be 0.
// - The strides of a batched gemm count elements, and those of A and B may be 0. Beside 16-bit A and B, alpha
//   and beta are floats, and C may be.
// - The other batched routines take the items' addresses in device memory, where they write any `info` too.
// - `getrfBatched` takes only square matrices. Its pivots have 32 bits, are dense, and count from 1.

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
