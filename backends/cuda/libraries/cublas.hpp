#pragma once

#include <cublas_v2.h>

#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

template <>
[[noreturn]] void throw_failure(const char* entry_point, cublasStatus_t status);

struct Cublas {
  Library library = toolkit_library("cuBLAS", "libcublas.so.13", "libcublas.so.12");

  OPX_ENTRY_POINT(status_name, cublasGetStatusName);
  OPX_ENTRY_POINT(create, cublasCreate_v2);
  OPX_ENTRY_POINT(set_stream, cublasSetStream_v2);
  OPX_ENTRY_POINT(set_math_mode, cublasSetMathMode);

  OPX_ENTRY_POINT(sgemv, cublasSgemv_v2);
  OPX_ENTRY_POINT(dgemv, cublasDgemv_v2);
  OPX_ENTRY_POINT(cgemv, cublasCgemv_v2);
  OPX_ENTRY_POINT(zgemv, cublasZgemv_v2);

  OPX_ENTRY_POINT(ssymv, cublasSsymv_v2);
  OPX_ENTRY_POINT(dsymv, cublasDsymv_v2);
  OPX_ENTRY_POINT(csymv, cublasCsymv_v2);
  OPX_ENTRY_POINT(zsymv, cublasZsymv_v2);

  OPX_ENTRY_POINT(strsv, cublasStrsv_v2);
  OPX_ENTRY_POINT(dtrsv, cublasDtrsv_v2);
  OPX_ENTRY_POINT(ctrsv, cublasCtrsv_v2);
  OPX_ENTRY_POINT(ztrsv, cublasZtrsv_v2);

  OPX_ENTRY_POINT(sgemm, cublasSgemm_v2);
  OPX_ENTRY_POINT(dgemm, cublasDgemm_v2);
  OPX_ENTRY_POINT(cgemm, cublasCgemm_v2);
  OPX_ENTRY_POINT(zgemm, cublasZgemm_v2);

  OPX_ENTRY_POINT(ssymm, cublasSsymm_v2);
  OPX_ENTRY_POINT(dsymm, cublasDsymm_v2);
  OPX_ENTRY_POINT(csymm, cublasCsymm_v2);
  OPX_ENTRY_POINT(zsymm, cublasZsymm_v2);

  OPX_ENTRY_POINT(ssyrk, cublasSsyrk_v2);
  OPX_ENTRY_POINT(dsyrk, cublasDsyrk_v2);
  OPX_ENTRY_POINT(csyrk, cublasCsyrk_v2);
  OPX_ENTRY_POINT(zsyrk, cublasZsyrk_v2);

  OPX_ENTRY_POINT(ssyr2k, cublasSsyr2k_v2);
  OPX_ENTRY_POINT(dsyr2k, cublasDsyr2k_v2);
  OPX_ENTRY_POINT(csyr2k, cublasCsyr2k_v2);
  OPX_ENTRY_POINT(zsyr2k, cublasZsyr2k_v2);

  OPX_ENTRY_POINT(cherk, cublasCherk_v2);
  OPX_ENTRY_POINT(zherk, cublasZherk_v2);

  OPX_ENTRY_POINT(strmm, cublasStrmm_v2);
  OPX_ENTRY_POINT(dtrmm, cublasDtrmm_v2);
  OPX_ENTRY_POINT(ctrmm, cublasCtrmm_v2);
  OPX_ENTRY_POINT(ztrmm, cublasZtrmm_v2);

  OPX_ENTRY_POINT(strsm, cublasStrsm_v2);
  OPX_ENTRY_POINT(dtrsm, cublasDtrsm_v2);
  OPX_ENTRY_POINT(ctrsm, cublasCtrsm_v2);
  OPX_ENTRY_POINT(ztrsm, cublasZtrsm_v2);

  /// For batches and 16-bit floats. The header overloads its name, so its type is spelt out.
  using GeneralGemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                         const void*, const void*, cudaDataType, int, long long, const void*,
                                         cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                         long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  EntryPoint<decltype(static_cast<GeneralGemm>(&::cublasGemmStridedBatchedEx))> general_gemm{
      library, "cublasGemmStridedBatchedEx"};
};

}  // namespace opx::cuda
