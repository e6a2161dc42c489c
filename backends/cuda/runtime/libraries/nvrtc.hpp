#pragma once

// A `compute_` target gives PTX and no cubin. NVRTC 13.0 calls `cuInit` on any driver that it finds. Both
// 12.0 and 13.0 crash on a stack of 64 KiB, and if the process exits during a compile.

#include <nvrtc.h>

#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

template <>
[[noreturn]] void throw_failure(const char* entry_point, nvrtcResult status);

struct Nvrtc {
  /// By default, `file` is the version that suits the driver.
  explicit Nvrtc(Library file = toolkit_library("NVRTC", "libnvrtc.so.13", "libnvrtc.so.12"))
      : library(file) {}

  Library library;

  OPX_ENTRY_POINT(version, nvrtcVersion);
  OPX_ENTRY_POINT(architecture_count, nvrtcGetNumSupportedArchs);
  OPX_ENTRY_POINT(architectures, nvrtcGetSupportedArchs);
  OPX_ENTRY_POINT(create_program, nvrtcCreateProgram);
  OPX_ENTRY_POINT(destroy_program, nvrtcDestroyProgram);
  OPX_ENTRY_POINT(compile, nvrtcCompileProgram);
  OPX_ENTRY_POINT(log_size, nvrtcGetProgramLogSize);
  OPX_ENTRY_POINT(log, nvrtcGetProgramLog);
  OPX_ENTRY_POINT(cubin_size, nvrtcGetCUBINSize);
  OPX_ENTRY_POINT(cubin, nvrtcGetCUBIN);
  OPX_ENTRY_POINT(ptx_size, nvrtcGetPTXSize);
  OPX_ENTRY_POINT(ptx, nvrtcGetPTX);
};

}  // namespace opx::cuda
