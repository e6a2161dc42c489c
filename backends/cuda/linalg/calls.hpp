#pragma once

// cuBLAS and cuSOLVER need care: they load a routine's kernels at its first call, may find the device full at
// any call, and shut down during exit.
//
// Neither manual says what a failed call has written. opx assumes that a call whose kernels are loaded fails
// before it writes.

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <set>

#include "backends/cuda/runtime/gpu.hpp"
#include "backends/cuda/runtime/libraries/cublas.hpp"
#include "backends/cuda/runtime/libraries/cusolver.hpp"

namespace opx::cuda {

/// The facts by which a library chooses its kernels: the routine, its options and the rough sizes.
using CallKind = std::array<std::uint8_t, 17>;

template <class... Parts>
constexpr CallKind call_kind(Parts... parts) {
  return {static_cast<std::uint8_t>(parts)...};
}

/// Rounds an extent to its bit width, so that calls of about the same size have the same `CallKind`.
constexpr auto size_class(std::int64_t extent) { return std::bit_width(static_cast<std::uint64_t>(extent)); }

/// Returns whether one batched call should take all the items. A larger matrix has enough work for a call of
/// its own.
constexpr bool suits_batched_call(std::int64_t items, std::int64_t order) {
  constexpr std::int64_t greatest_order = 256;
  return items > 1 && items <= std::numeric_limits<int>::max() && order <= greatest_order;
}

/// Each handle is made at its first use. The device's lock keeps two threads from using one at once.
struct LinalgHandles {
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  cusolverDnParams_t solver_params = nullptr;
  /// The kinds of call that have succeeded, and so have their kernels.
  std::set<CallKind> loaded_kinds;
};

/// The caller must have `Exclusive` use of the device for as long as this object lives.
class LinalgCalls {
 public:
  /// Throws `DeviceFault` once the libraries are closed.
  explicit LinalgCalls(Gpu& gpu);

  [[nodiscard]] LinalgHandles& handles() const { return *gpu_.linalg; }

  /// Makes a call that writes no array. If the device is full, it frees the pool's idle memory and retries.
  template <class Entry, class... Arguments>
  void set_up(const Entry& entry, Arguments... arguments) const {
    gpu_.pool.freeing_idle_memory([&] { entry(arguments...); });
  }

  /// Calls a routine, and retries likewise. One that runs out of memory while it loads its kernels may have
  /// done part of its work. So if it overwrites an operand, memory is freed before its first call, and that
  /// call is never repeated.
  template <class Entry, class... Arguments>
  void run(const CallKind& kind, bool overwrites_operand, const Entry& entry, Arguments... arguments) const {
    const bool is_first = !handles().loaded_kinds.contains(kind);
    const bool has_one_try = is_first && overwrites_operand;
    if (has_one_try) free_memory_for_kernels();
    try {
      entry(arguments...);
    } catch (const OutOfDeviceMemory&) {
      gpu_.pool.release_idle();
      if (has_one_try) throw;
      entry(arguments...);
    }
    if (is_first) note_loaded(kind);
  }

 private:
  void free_memory_for_kernels() const;
  void note_loaded(const CallKind& kind) const;

  Gpu& gpu_;
};

/// Call this before the submission begins, so that making the handle doesn't count as device time.
template <class Handle, class Create>
void make_handle(Gpu& gpu, Handle LinalgHandles::*handle, const Create& create) {
  const Exclusive exclusive(gpu);
  const LinalgCalls calls(gpu);
  Handle made = calls.handles().*handle;  // A call that fails may leave anything there.
  if (made == nullptr) calls.set_up(create, &made);
  calls.handles().*handle = made;
}

/// Returns whether the kernels of this kind of call are loaded. The caller must not hold the device's lock.
bool is_loaded(Gpu& gpu, const CallKind& kind);

/// Throws `DeviceFault` if cuBLAS or cuSOLVER is missing.
void load_linalg_libraries();
/// Waits for the calls that are running in cuBLAS and cuSOLVER, and refuses any more.
void close_linalg_libraries();

}  // namespace opx::cuda
