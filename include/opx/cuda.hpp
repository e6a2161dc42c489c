#pragma once

// This header serves programs with their own CUDA code. It needs no CUDA header, and is in every build.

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
/// How many GPUs the driver shows; 0 if there is no driver.
[[nodiscard]] OPX_API int device_count();
/// Returns the missing driver, device or library that keeps ops off a GPU, or nothing if all can run.
[[nodiscard]] OPX_API std::optional<std::string> problem(Device device = default_gpu());
/// Describes the card and the libraries' versions, for people to read.
[[nodiscard]] OPX_API std::string description(Device device = default_gpu(), Site site = Site::here());

/// The stream on which this thread's ops are queued: its innermost `StreamScope`'s, else opx's own.
[[nodiscard]] OPX_API Stream stream(Device device = default_gpu(), Site site = Site::here());

/// For one thread and block, queues the ops of the stream's device on the program's own stream. They follow
/// the ops before the block, and those after the block follow them; the host doesn't wait at either end.
class OPX_API StreamScope {
 public:
  /// The stream must be of a primary context, as the CUDA runtime's are, and outlive the scope. Null is the
  /// legacy default stream, of `default_gpu()`.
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

struct LeaseOptions {
  Access access = Access::read_write;
  /// The order in which the elements are to be counted. The default is the array's own.
  std::optional<Order> order{};
  /// The kernels use `strides()`, so device memory is lent where it lies, whatever its layout.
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
  explicit DevicePointer(const Array& array, const LeaseOptions& options = {}, Site site = Site::here());
  DevicePointer(const DevicePointer&) = delete;
  DevicePointer& operator=(const DevicePointer&) = delete;
  /// Throws `DeviceError` if writing back fails, unless another exception is on its way.
  ~DevicePointer() noexcept(false);

  /// `T` must be the array's own type, and const under `Access::read`.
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
  [[nodiscard]] std::int64_t size() const;
  /// Whether i counts the elements row-major (`c`) or column-major (`f`).
  [[nodiscard]] Order order() const;
  /// Whether the pointer is to a copy.
  [[nodiscard]] bool packed() const;
  [[nodiscard]] Device device() const;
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
template <class Memory>
Array wrap(Memory* first, DType dtype, const Dims& shape, const Dims& strides = {},
           std::shared_ptr<const void> owner = {}, Site site = Site::here()) {
  opx::detail::check_pointee<Memory>("cuda::wrap", dtype, site);
  return detail::wrap_memory(first, dtype, std::is_const_v<Memory>, shape, strides, std::move(owner), site);
}

template <class T>
requires Element<std::remove_const_t<T>> Array wrap(T* first, const Dims& shape, const Dims& strides = {},
                                                    std::shared_ptr<const void> owner = {},
                                                    Site site = Site::here()) {
  return cuda::wrap(first, dtype_of<std::remove_const_t<T>>, shape, strides, std::move(owner), site);
}

/// These two wrap memory in C order, and take an owner.
template <class Memory, class Owner>
Array wrap(Memory* first, DType dtype, const Dims& shape, std::shared_ptr<Owner> owner,
           Site site = Site::here()) {
  return cuda::wrap(first, dtype, shape, Dims{}, std::move(owner), site);
}

template <class T, class Owner>
Array wrap(T* first, const Dims& shape, std::shared_ptr<Owner> owner, Site site = Site::here()) {
  return cuda::wrap(first, shape, Dims{}, std::move(owner), site);
}

/// All sizes are in bytes.
struct MemoryUse {
  /// The memory that opx's arrays and queued ops hold.
  std::size_t used = 0;
  /// The memory that they have freed, and that opx keeps for reuse.
  std::size_t idle = 0;
  /// The driver's figures, for all processes.
  std::size_t free = 0;
  std::size_t total = 0;
};

[[nodiscard]] OPX_API MemoryUse memory_use(Device device = default_gpu(), Site site = Site::here());
/// Gives the idle memory back to the driver, for the program's own use. It waits for the device.
OPX_API void release_idle_memory(Device device = default_gpu(), Site site = Site::here());

/// `OPX_MEMORY_MODEL`: whether a new or loaded array takes device memory at once, or at its first use there.
enum class MemoryModel : std::uint8_t { immediate, delayed };
[[nodiscard]] OPX_API MemoryModel memory_model();
OPX_API void set_memory_model(MemoryModel model);

/// `OPX_SYNC`: each op waits for the device, so that a panic is thrown by the call that made the value.
[[nodiscard]] OPX_API bool waits_after_each_op();
OPX_API void set_sync(bool wait_after_each_op);

/// `OPX_TF32`: cuBLAS may round `f32` operands to 10 bits of fraction, and use the tensor cores.
[[nodiscard]] OPX_API bool tf32();
OPX_API void set_tf32(bool allowed);

}  // namespace opx::cuda
