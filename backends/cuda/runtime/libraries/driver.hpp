#pragma once

// opx relies on these rules of the driver, which are from the documentation in cuda.h.
//
// - `cuDriverGetVersion` and `cuGetErrorName` may be called before `cuInit`. opx calls nothing else then.
// - Retaining a context doesn't make it current. Each thread has its own stack of contexts.
// - A module belongs to one context, and so do an event and the stream that records it. The default streams'
//   handles mean those of the current context.
// - A stream's id is never reused.
// - "Not ready" is no error. An elapsed time needs two completed events that were made with timing.
// - A device may lack stream-ordered allocation. Every use of such memory must be ordered after its
//   allocation and before its free.
// - New memory isn't cleared. The host may read what a kernel wrote to mapped memory only once an event after
//   that kernel is complete.
// - `cuPointerGetAttribute` gives "invalid value" for memory that CUDA doesn't know. The memory type is an
//   `unsigned`, and must be asked for in a context. Managed memory has an attribute of its own.
// - A copy of pageable memory may or may not wait, so opx waits after each.
// - PTX ends with a NUL. A launch copies its parameters, which must be under 4096 bytes, and has from 1 to
//   2^31 - 1 blocks.

#include <cudaTypedefs.h>

#include "backends/cuda/runtime/libraries/library.hpp"

namespace opx::cuda {

template <>
[[noreturn]] void throw_failure(const char* entry_point, CUresult status);

/// cuda.h's macros lead to the newest version of each function, which an older driver may lack. So each one
/// is named by the symbol that CUDA 12.0 has, beside that version's type.
struct Driver {
  Library library{"the NVIDIA driver", {"libcuda.so.1"}, "Install one for CUDA 12 or later."};

  EntryPoint<PFN_cuDriverGetVersion_v2020> get_version{library, "cuDriverGetVersion"};
  EntryPoint<PFN_cuInit_v2000> init{library, "cuInit"};
  EntryPoint<PFN_cuGetErrorName_v6000> get_error_name{library, "cuGetErrorName"};

  EntryPoint<PFN_cuDeviceGetCount_v2000> device_count{library, "cuDeviceGetCount"};
  EntryPoint<PFN_cuDeviceGet_v2000> device_get{library, "cuDeviceGet"};
  EntryPoint<PFN_cuDeviceGetName_v2000> device_name{library, "cuDeviceGetName"};
  EntryPoint<PFN_cuDeviceGetAttribute_v2000> device_attribute{library, "cuDeviceGetAttribute"};

  EntryPoint<PFN_cuDevicePrimaryCtxRetain_v7000> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  EntryPoint<PFN_cuCtxGetCurrent_v4000> current_context{library, "cuCtxGetCurrent"};
  EntryPoint<PFN_cuCtxPushCurrent_v4000> push_context{library, "cuCtxPushCurrent_v2"};
  EntryPoint<PFN_cuCtxPopCurrent_v4000> pop_context{library, "cuCtxPopCurrent_v2"};
  EntryPoint<PFN_cuCtxGetDevice_v2000> context_device{library, "cuCtxGetDevice"};

  EntryPoint<PFN_cuStreamCreate_v2000> create_stream{library, "cuStreamCreate"};
  EntryPoint<PFN_cuStreamGetCtx_v9020> stream_context{library, "cuStreamGetCtx"};
  EntryPoint<PFN_cuStreamGetId_v12000> stream_id{library, "cuStreamGetId"};
  EntryPoint<PFN_cuStreamSynchronize_v2000> synchronize_stream{library, "cuStreamSynchronize"};
  EntryPoint<PFN_cuStreamWaitEvent_v3020> stream_wait_event{library, "cuStreamWaitEvent"};

  EntryPoint<PFN_cuEventCreate_v2000> create_event{library, "cuEventCreate"};
  EntryPoint<PFN_cuEventRecord_v2000> record_event{library, "cuEventRecord"};
  EntryPoint<PFN_cuEventQuery_v2000> query_event{library, "cuEventQuery"};
  EntryPoint<PFN_cuEventSynchronize_v2000> synchronize_event{library, "cuEventSynchronize"};
  EntryPoint<PFN_cuEventElapsedTime_v2000> elapsed_time{library, "cuEventElapsedTime"};

  EntryPoint<PFN_cuMemGetInfo_v3020> memory_info{library, "cuMemGetInfo_v2"};
  EntryPoint<PFN_cuMemAlloc_v3020> allocate{library, "cuMemAlloc_v2"};
  EntryPoint<PFN_cuMemAllocAsync_v11020> allocate_async{library, "cuMemAllocAsync"};
  EntryPoint<PFN_cuMemFreeAsync_v11020> free_async{library, "cuMemFreeAsync"};
  EntryPoint<PFN_cuMemHostAlloc_v2020> allocate_pinned{library, "cuMemHostAlloc"};
  EntryPoint<PFN_cuMemHostGetDevicePointer_v3020> pinned_on_device{library, "cuMemHostGetDevicePointer_v2"};
  EntryPoint<PFN_cuPointerGetAttribute_v4000> pointer_attribute{library, "cuPointerGetAttribute"};
  EntryPoint<PFN_cuMemcpyHtoDAsync_v3020> copy_to_device{library, "cuMemcpyHtoDAsync_v2"};
  EntryPoint<PFN_cuMemcpyDtoHAsync_v3020> copy_to_host{library, "cuMemcpyDtoHAsync_v2"};
  EntryPoint<PFN_cuMemsetD8Async_v3020> set_bytes{library, "cuMemsetD8Async"};

  EntryPoint<PFN_cuModuleLoadData_v2000> load_module{library, "cuModuleLoadData"};
  EntryPoint<PFN_cuModuleGetFunction_v2000> module_function{library, "cuModuleGetFunction"};
  EntryPoint<PFN_cuLaunchKernel_v4000> launch{library, "cuLaunchKernel"};
};

inline const Driver& driver() { return loaded<Driver>(); }

/// Returns the driver's CUDA version, such as 13000 for 13.0.
int driver_version();
int attribute_of(CUdevice_attribute which, CUdevice handle);
/// Returns the compute capability, such as 90 for sm_90.
int architecture_of(CUdevice handle);
std::int64_t ns_between(CUevent earlier, CUevent later);

/// Loads a library of the toolkit: CUDA 13's file if the driver and the cards can run it and it is there,
/// else CUDA 12's. The driver must have been started.
Library toolkit_library(const char* title, const char* cuda_13_file, const char* cuda_12_file);

}  // namespace opx::cuda
