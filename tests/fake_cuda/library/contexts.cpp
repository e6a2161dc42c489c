// These entry points start the driver, and manage its devices and their contexts.

#include "contexts.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>

#include "entry.hpp"

namespace fake_cuda {
namespace {

std::mutex driver_mutex;
std::atomic<CUresult> driver_state = CUDA_ERROR_NOT_INITIALIZED;
std::atomic<bool> forked = false;
/// The devices' primary contexts come first. This is never destroyed, since exit handlers call the driver.
std::deque<Context>& contexts = *new std::deque<Context>;

// These are plain data, since other thread-local objects call the driver from their destructors.
thread_local std::array<Context*, 64> context_stack;
thread_local std::size_t context_depth = 0;

Context* top_context() { return context_depth == 0 ? nullptr : context_stack[context_depth - 1]; }

int device_count() { return std::min(settings().devices, max_devices); }

void require_device(CUdevice device) {
  require(device >= 0 && device < device_count(), CUDA_ERROR_INVALID_DEVICE);
}

void require_context(CUcontext context) {
  require(std::ranges::any_of(contexts, [&](const Context& known) { return &known == context; }),
          CUDA_ERROR_INVALID_CONTEXT, "not a context");
}

void push(Context* context) {
  require(context_depth < context_stack.size(), CUDA_ERROR_INVALID_VALUE, "pushes aren't being popped");
  context_stack[context_depth++] = context;
}

int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return settings().architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return settings().architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    default: throw Failure{CUDA_ERROR_INVALID_VALUE, text("attribute ", attribute, " isn't modelled")};
  }
}

}  // namespace

std::unique_lock<std::mutex> lock_driver() {
  // This precedes the lock, which a forked child may have inherited from a thread that it doesn't have.
  require(!forked, CUDA_ERROR_NOT_INITIALIZED);
  std::unique_lock lock(driver_mutex);
  require(driver_state == CUDA_SUCCESS, driver_state);
  return lock;
}

void require_no_fault(const Context& context) { require(context.fault == CUDA_SUCCESS, context.fault); }

Context& current_context() {
  require(top_context() != nullptr, CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
  require_no_fault(*top_context());
  return *top_context();
}

}  // namespace fake_cuda

using namespace fake_cuda;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names aren't in our style.

CUresult cuDriverGetVersion(int* version) {
  log_call(__func__);
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = settings().driver;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  log_call(__func__);
  if (forked) return CUDA_ERROR_NOT_INITIALIZED;
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (device_count() <= 0) return CUDA_ERROR_NO_DEVICE;
  const std::lock_guard lock(driver_mutex);
  if (driver_state == CUDA_ERROR_NOT_INITIALIZED) {
    for (int device = 0; device < device_count(); ++device) contexts.push_back({.device = device});
    std::atexit([] { driver_state = CUDA_ERROR_DEINITIALIZED; });
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    driver_state = CUDA_SUCCESS;
  }
  return driver_state;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  log_call(__func__);
#define NAME(status) \
  case status: *name = #status; return CUDA_SUCCESS
  switch (error) {
    NAME(CUDA_SUCCESS);
    NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED);
    NAME(CUDA_ERROR_DEINITIALIZED);
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
    NAME(CUDA_ERROR_INVALID_CONTEXT);
    NAME(CUDA_ERROR_INVALID_DEVICE);
    NAME(CUDA_ERROR_INVALID_HANDLE);
    NAME(CUDA_ERROR_INVALID_IMAGE);
    NAME(CUDA_ERROR_INVALID_VALUE);
    NAME(CUDA_ERROR_LAUNCH_FAILED);
    NAME(CUDA_ERROR_MISALIGNED_ADDRESS);
    NAME(CUDA_ERROR_NOT_FOUND);
    NAME(CUDA_ERROR_NOT_INITIALIZED);
    NAME(CUDA_ERROR_NOT_READY);
    NAME(CUDA_ERROR_NOT_SUPPORTED);
    NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
    NAME(CUDA_ERROR_NO_DEVICE);
    NAME(CUDA_ERROR_OUT_OF_MEMORY);
    default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
  }
#undef NAME
}

/// The real NVRTC 13 calls this on any driver that it finds, without checking that it is there.
CUresult cuGetExportTable(const void** table, const CUuuid* /*which*/) {
  log_call(__func__);
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetCount(int* count) {
  return enter(__func__, [&] { *count = device_count(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return enter(__func__, [&] {
    require_device(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return enter(__func__, [&] {
    require_device(device);
    REQUIRE_ARGUMENT(length > 0);
    std::snprintf(name, length, "opx fake GPU %d", device);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return enter(__func__, [&] {
    require_device(device);
    *value = attribute_value(attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return enter(__func__, [&] {
    require_device(device);
    *context = &contexts[device];
  });
}

// NOLINTNEXTLINE(readability-identifier-naming): CUDA 13's header no longer declares this version.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  return enter(__func__, [&] {
    require_device(device);
    contexts.push_back({.device = device});
    push(*context = &contexts.back());
  });
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  return enter(__func__, [&] {
    require_context(context);
    require(context != &contexts[context->device], CUDA_ERROR_INVALID_CONTEXT, "it is a primary context");
    context->fault = CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (context == top_context()) --context_depth;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return enter(__func__, [&] { *context = top_context(); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return enter(__func__, [&] {
    if (context != nullptr) require_context(context);
    if (context_depth > 0) --context_depth;
    if (context != nullptr) push(context);
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return enter(__func__, [&] {
    require_context(context);
    push(context);
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return enter(__func__, [&] {
    require(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    if (context != nullptr) *context = top_context();
    --context_depth;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return enter(__func__, [&] { *device = current_context().device; });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
