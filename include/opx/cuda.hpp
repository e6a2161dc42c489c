#pragma once

/// @file
/// The GPU's settings and memory, and the means to combine opx with your own CUDA code. This header needs no
/// CUDA header, and is in every build. docs/guides/cuda.md is the guide, and these are the further rules of
/// the back end.
///
/// **Loading.** The driver and NVRTC are loaded at the first use of a GPU, and cuBLAS and cuSOLVER at the
/// first routine on a matrix. opx uses a device's primary context, as the CUDA runtime does, and leaves the
/// thread's current context as it was. The cache of kernels holds up to 256 MiB, and processes may share it.
/// A damaged or unwritable cache only costs the time to compile.
///
/// **Results.** The math functions are CUDA's, and opx hasn't measured their error. Those for which NVIDIA
/// allows more than 2 ULP in `f32` are computed in `f64`. In `f64`, NVIDIA allows more for a few, such as
/// `erfc`. cuBLAS repeats its bits only while a single stream uses it.
///
/// **Batches.** For matrices of up to 256 rows, `potrf`, a square `getrf` and `trsm` take one library call
/// for a whole batch. So do the solves and inverses that are built on them. Larger matrices and the other
/// factorisations take a call for each item. The two kinds of call may differ in their last bits.
///
/// **Transfers.**
///
/// - `array`, `arange`, `linspace` and `load` make their values on the host and upload them.
/// - A copy from one GPU to another goes through the host.
/// - `item`, `at` and printing download the whole of a buffer of up to 1 MiB, and use that copy until an op
///   writes the buffer. From a larger buffer they fetch single elements.
/// - An array from `opx::wrap` can be an operand beside arrays of any device. An op on such arrays alone runs
///   on the device that was the default when they were wrapped. `x.to(Device::cpu())` gives the same memory,
///   for ops on the CPU.
/// - An array that was made with `Device::cpu()` stays there whatever `OPX_DEVICE` says, so it can't be an
///   operand beside a GPU's array.
///
/// **Late panics.** The call that throws a late panic may not have run its own op. The ops that were queued
/// in between have run, and don't panic. A late panic has no stack, unless the mode has `methods`.
///
/// **The profile.** Ops are timed by CUDA events, and transfers and waits by the host. The report lists the
/// caches `cuda_kernels`, `cuda_kernel_files` and `cuda_pool`. cuBLAS and cuSOLVER load a routine's kernels
/// at its first call. To keep that out of the op's time, a profile first runs the routine on scratch matrices
/// of up to 512 by 512. It does so again for other options, or for sizes that differ by a factor of 2. A
/// finding is priced on its site's device, before that shuts down. If a thread other than the main one calls
/// `exit`, a site that needs cuBLAS, cuSOLVER or a new kernel is reported without a price.
///
/// **Exit.** An op that comes after NVIDIA's libraries have shut down is a `DeviceError`. A thread other than
/// the exiting one gets that only after five seconds, so that a detached thread doesn't disturb the exit.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "opx/array.hpp"
#include "opx/creation.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's own name.

namespace opx::cuda {

/// The same type as `cudaStream_t` and `CUstream`.
using Stream = CUstream_st*;

/// Returns `default_device()` if that is a GPU, else the first GPU.
[[nodiscard]] OPX_API Device default_gpu();
/// Returns how many GPUs the driver shows, or 0 if there is no driver.
[[nodiscard]] OPX_API int device_count();
/// Returns the missing driver, device or library that keeps ops off a GPU, or nothing if all can run.
[[nodiscard]] OPX_API std::optional<std::string> problem(Device device = default_gpu());
/// Describes the card and the libraries' versions, for people to read.
[[nodiscard]] OPX_API std::string description(Device device = default_gpu(), Site site = Site::here());

/// Returns the stream on which this thread's ops are queued: that of its innermost `StreamScope`, or else
/// opx's own. opx's own stream is ordered with the legacy default stream.
[[nodiscard]] OPX_API Stream stream(Device device = default_gpu(), Site site = Site::here());

/// For one thread and block, queues the ops of the stream's device on the program's own stream. They follow
/// the ops before the block, and those after the block follow them. The host doesn't wait at either end.
/// Streams that share an array wait for each other only where one of them writes it.
class OPX_API StreamScope {
 public:
  /// The stream must belong to a primary context, as the CUDA runtime's streams do, and must outlive the
  /// scope. Null is the legacy default stream of `default_gpu()`. `cudaStreamPerThread` is refused.
  explicit StreamScope(Stream stream, Site site = Site::here());
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Device device_;
};

/// What the program's kernels do with leased elements. `write` promises to set every one, and to read none
/// first.
enum class Access : std::uint8_t { read, write, read_write };

/// The options of `DevicePointer`.
struct LeaseOptions {
  /// `read` skips writing a packed copy back, and `write` skips filling it.
  Access access = Access::read_write;
  /// The order in which the elements are counted, for which they are packed if need be. The default is the
  /// array's own. Give it when one kernel pairs the elements of two leases.
  std::optional<Order> order{};
  /// Set this if the kernels use `strides()`, as for a padded matrix. Device memory is then lent where it
  /// lies, whatever its layout.
  bool keeps_strides = false;
};

/// Lends an array's elements to the program's own kernels, which are to be queued on `stream()` while the
/// lease lasts. Element i, counted in `order()`, is at `get<T>()[i * increment()]`.
///
/// If the elements aren't evenly spaced in that order, or are in staged host memory, the lease works on a
/// packed copy and writes it back at its end. Until then the array doesn't show the kernels' writes, and
/// other writes to it will be lost.
class OPX_API DevicePointer {
 public:
  /// Begins the lease.
  explicit DevicePointer(const Array& array, const LeaseOptions& options = {}, Site site = Site::here());
  DevicePointer(const DevicePointer&) = delete;
  DevicePointer& operator=(const DevicePointer&) = delete;
  /// Throws `DeviceError` if writing back fails, unless another exception is on its way.
  ~DevicePointer() noexcept(false);

  /// Returns the device pointer. `T` must be the array's own type, and const under `Access::read`.
  template <class T>
  requires Element<std::remove_const_t<T>>
  [[nodiscard]] T* get(Site site = Site::here()) const {
    return static_cast<T*>(checked(dtype_of<std::remove_const_t<T>>, !std::is_const_v<T>, site));
  }
  /// Returns an untyped pointer, for libraries that take the dtype separately.
  [[nodiscard]] void* address() const;

  /// Returns the stride of each axis, in elements.
  [[nodiscard]] const Dims& strides() const;
  /// Returns the step between elements. It is 0 only under `keeps_strides`, for a view with no single step.
  [[nodiscard]] std::int64_t increment() const;
  /// Returns the number of elements.
  [[nodiscard]] std::int64_t size() const;
  /// Says whether i counts the elements in row-major (`c`) or column-major (`f`) order.
  [[nodiscard]] Order order() const;
  /// Says whether the pointer is to a copy.
  [[nodiscard]] bool packed() const;
  /// Returns the GPU that holds the elements.
  [[nodiscard]] Device device() const;
  /// Returns the stream on which to queue the kernels.
  [[nodiscard]] Stream stream() const;

 private:
  [[nodiscard]] void* checked(DType dtype, bool writable, Site site) const;

  struct Lease;
  std::unique_ptr<Lease> lease_;
};

namespace detail {
OPX_API Array wrap_memory(const void* first, DType dtype, bool read_only, const Dims& shape,
                          const Dims& strides, std::shared_ptr<const void> owner, Site site);
}  // namespace detail

/// Acts as `opx::wrap`, for device or managed memory; the driver says which device's. `owner` is released
/// only when the ops queued on the memory are done. With no owner, call `synchronize()` before freeing it.
/// The array's `data<T>()` is refused.
template <class Memory>
Array wrap(Memory* first, DType dtype, const Dims& shape, const Dims& strides = {},
           std::shared_ptr<const void> owner = {}, Site site = Site::here()) {
  opx::detail::check_pointee<Memory>("cuda::wrap", dtype, site);
  return detail::wrap_memory(first, dtype, std::is_const_v<Memory>, shape, strides, std::move(owner), site);
}

/// Wraps device memory, with the dtype of `T`.
template <class T>
requires Element<std::remove_const_t<T>> Array wrap(T* first, const Dims& shape, const Dims& strides = {},
                                                    std::shared_ptr<const void> owner = {},
                                                    Site site = Site::here()) {
  return cuda::wrap(first, dtype_of<std::remove_const_t<T>>, shape, strides, std::move(owner), site);
}

/// Wraps device memory in C order, with an owner.
template <class Memory, class Owner>
Array wrap(Memory* first, DType dtype, const Dims& shape, std::shared_ptr<Owner> owner,
           Site site = Site::here()) {
  return cuda::wrap(first, dtype, shape, Dims{}, std::move(owner), site);
}

/// Wraps device memory in C order, with an owner and the dtype of `T`.
template <class T, class Owner>
Array wrap(T* first, const Dims& shape, std::shared_ptr<Owner> owner, Site site = Site::here()) {
  return cuda::wrap(first, shape, Dims{}, std::move(owner), site);
}

/// The memory of one GPU, in bytes.
struct MemoryUse {
  /// The memory that opx's arrays and queued ops hold.
  std::size_t used = 0;
  /// The memory that they have freed, and that opx keeps for reuse. It is at most half of the card's.
  std::size_t idle = 0;
  /// The driver's figure of free memory, which counts all processes.
  std::size_t free = 0;
  /// The driver's figure of the card's whole memory.
  std::size_t total = 0;
};

/// Returns how much memory opx holds on a GPU, and how much is free.
[[nodiscard]] OPX_API MemoryUse memory_use(Device device = default_gpu(), Site site = Site::here());
/// Gives the idle memory back to the driver, for the program's own use. It waits for the device. opx does
/// this itself when an op, a kernel, cuBLAS or cuSOLVER finds the card full.
OPX_API void release_idle_memory(Device device = default_gpu(), Site site = Site::here());

/// Says whether a new or loaded array takes device memory at once, or stays in host memory until an op uses
/// it.
enum class MemoryModel : std::uint8_t { immediate, delayed };
/// Returns the memory model. It starts as `OPX_MEMORY_MODEL`, or else `immediate`.
[[nodiscard]] OPX_API MemoryModel memory_model();
/// Sets `memory_model()`.
OPX_API void set_memory_model(MemoryModel model);

/// Says whether each op waits for the device, so that a panic is thrown by the call that made the value. It
/// starts as `OPX_SYNC`, or else false.
[[nodiscard]] OPX_API bool waits_after_each_op();
/// Sets `waits_after_each_op()`.
OPX_API void set_sync(bool wait_after_each_op);

/// Says whether cuBLAS may round `f32` operands to 10 bits of fraction, and use the tensor cores. It starts
/// as `OPX_TF32`, or else false.
[[nodiscard]] OPX_API bool tf32();
/// Sets `tf32()`.
OPX_API void set_tf32(bool allowed);

}  // namespace opx::cuda
