#pragma once

#include <cuda.h>

struct CUctx_st {  // NOLINT(readability-identifier-naming): the type behind CUDA's handle.
  int device = 0;
  /// A fault is sticky: once work has failed, no more runs, and every call fails.
  CUresult fault = CUDA_SUCCESS;
  CUstream legacy_stream = nullptr;
};

namespace fake_cuda {

using Context = CUctx_st;

constexpr int max_devices = 16;
constexpr unsigned max_block_threads = 1024;

/// Returns the calling thread's context. Fails if there is none, or if it has had a fault.
Context& current_context();

void require_no_fault(const Context& context);

}  // namespace fake_cuda
