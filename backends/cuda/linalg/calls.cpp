#include "backends/cuda/linalg/calls.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "backends/device_backend.hpp"

namespace opx::cuda {
namespace {

[[noreturn]] void throw_likely_out_of_memory(const std::string& failure) {
  throw OutOfDeviceMemory(failure + ", most likely because the GPU is out of memory. ",
                          "Free other arrays, or work in pieces.");
}

}  // namespace

// A full device gives any of three statuses, depending on where in the library the allocation failed.
template <>
void throw_failure(const char* entry_point, cublasStatus_t status) {
  const std::string failure =
      fmt::format("cuBLAS failed ({} gave {})", entry_point, loaded<Cublas>().status_name.unchecked(status));
  switch (status) {
    case CUBLAS_STATUS_ALLOC_FAILED: throw_out_of_memory(entry_point);
    case CUBLAS_STATUS_NOT_INITIALIZED:
    case CUBLAS_STATUS_INTERNAL_ERROR: throw_likely_out_of_memory(failure);
    default: throw DeviceFault(failure + '.');
  }
}

template <>
void throw_failure(const char* entry_point, cusolverStatus_t status) {
  const std::string failure =
      fmt::format("cuSOLVER failed ({} gave status {})", entry_point, static_cast<int>(status));
  switch (status) {
    case CUSOLVER_STATUS_ALLOC_FAILED: throw_out_of_memory(entry_point);
    case CUSOLVER_STATUS_NOT_INITIALIZED:
    case CUSOLVER_STATUS_INTERNAL_ERROR: throw_likely_out_of_memory(failure);
    default: throw DeviceFault(failure + '.');
  }
}

LinalgCalls::LinalgCalls(Gpu& gpu) : gpu_(gpu) {
  if (exiting_thread != 0) {
    throw DeviceFault(
        "the process is ending, and cuBLAS and cuSOLVER are shutting down. Finish GPU work before main "
        "returns.");
  }
  if (gpu.linalg == nullptr) gpu.linalg = new LinalgHandles;
}

void LinalgCalls::free_memory_for_kernels() const {
  constexpr std::size_t ample_bytes = std::size_t{1} << 30U;
  if (gpu_.pool.statistics.held_bytes > 0 && gpu_.pool.use().free < ample_bytes) gpu_.pool.release_idle();
}

void LinalgCalls::note_loaded(const CallKind& kind) const {
  handles().loaded_kinds.insert(kind);
  // The call may have registered exit handlers, and those run last to first.
  static_cast<void>(std::atexit(close_linalg_libraries));
}

bool is_loaded(Gpu& gpu, const CallKind& kind) {
  const std::lock_guard lock(gpu.mutex);
  return gpu.linalg != nullptr && gpu.linalg->loaded_kinds.contains(kind);
}

void load_linalg_libraries() {
  loaded<Cublas>();
  loaded<Cusolver>();
}

void close_linalg_libraries() {
  if (exiting_thread.exchange(gettid()) != 0) return;
  // Each call is made under its device's lock.
  Gpu::for_each_opened([](Gpu& gpu) { const std::lock_guard lock(gpu.mutex); });
}

}  // namespace opx::cuda
