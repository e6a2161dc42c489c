#pragma once

// A device with its own memory adds this interface to a back end. Any call may throw `DeviceFault`.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/backend.hpp"
#include "backends/fault.hpp"
#include "opx/cuda.hpp"

namespace opx {

/// The limit lets a set of devices fit in one word.
inline constexpr int max_devices = 64;

/// The id of the thread that closed linalg as the process exits, or 0.
inline std::atomic<int> exiting_thread{0};

/// An upload of at most this many bytes is queued, and not waited for.
inline constexpr std::size_t most_queued_upload_bytes = 1024;

/// A device buffer's copy in host memory. The executioner keeps it.
struct HostSide {
  enum class Fresh : std::uint8_t { device, host, both };
  /// What the program may do through a pointer that it was given. It may keep that, so a loan never ends.
  enum class Loan : std::uint8_t { none, read, write };

  std::mutex mutex;
  /// Null while only the device's copy is fresh.
  std::shared_ptr<Buffer> memory;
  Fresh fresh = Fresh::device;
  Loan loan = Loan::none;
  /// During a write lease, kernels that opx doesn't see may write, so a copy in host memory is of no use.
  int write_leases = 0;
};

/// Each call is ordered after the work that any thread has queued on the buffer, unless both only read.
class DeviceBuffer : public Buffer {
 public:
  DeviceBuffer(std::byte* address, Device device, std::optional<std::size_t> bytes)
      : Buffer(address, device), own_bytes(bytes) {}

  /// Allocates the device memory, unless the buffer has it already. Throws `OutOfDeviceMemory`.
  virtual void take_memory() = 0;
  /// `offset` is in bytes. Neither call touches the host memory after it returns.
  virtual void upload(std::int64_t offset, const std::byte* source, std::size_t bytes) = 0;
  virtual void download(std::int64_t offset, std::byte* target, std::size_t bytes) = 0;
  /// Orders the buffer for work that the program queues itself on the calling thread's stream.
  virtual void use_on_current_stream(cuda::Access access) = 0;

  /// The size, or nothing if the buffer wraps device memory that its owner may change unseen. Such a buffer
  /// has no host side.
  const std::optional<std::size_t> own_bytes;
  HostSide host;
};

class DeviceBackend {
 public:
  /// Names the device and the libraries in use, for people.
  [[nodiscard]] virtual std::string description(Device device) const = 0;
  virtual int device_count() = 0;
  /// Checks that ops can run on the device, and readies it.
  virtual void open(Device device) = 0;
  /// Does the same for the linalg libraries, which are large and so are loaded late.
  virtual void open_linalg() = 0;
  /// Waits for the calls that are in those libraries, and refuses any more, so that they can shut down.
  virtual void close_linalg() noexcept = 0;
  /// Whether this process was forked from one that had started the driver, and so can use no device.
  [[nodiscard]] virtual bool lost_to_fork() const noexcept = 0;

  /// Returns a buffer that has no memory until `take_memory` is called.
  virtual std::shared_ptr<DeviceBuffer> make_buffer(std::size_t bytes, Device device) = 0;
  /// Returns part of a buffer that has its memory. Work on any piece is ordered as if on the whole buffer.
  virtual std::shared_ptr<DeviceBuffer> make_piece(std::shared_ptr<Buffer> whole, std::size_t offset,
                                                   std::size_t bytes) = 0;
  /// Wraps memory of any device. The buffer belongs to the device that holds `address`.
  virtual std::shared_ptr<DeviceBuffer> borrow(void* address, std::shared_ptr<const void> owner) = 0;
  virtual cuda::MemoryUse memory_use(Device device) = 0;
  virtual void release_idle_memory(Device device) = 0;

  /// Returns the calling thread's stream.
  virtual cuda::Stream current_stream(Device device) = 0;
  /// Returns the stream's device, or `device_of_null` if the handle doesn't name one.
  virtual Device enter_stream(cuda::Stream stream, Device device_of_null) = 0;
  virtual void leave_stream(Device device) noexcept = 0;
  /// Waits for all the work that the calling thread has queued.
  virtual void wait(Device device) = 0;

  /// Marks an op for the device's own profilers.
  virtual void begin_range(const char* name) noexcept = 0;
  virtual void end_range() noexcept = 0;
  /// Returns no statistics until a device is opened.
  virtual std::vector<CacheStatistics> caches() noexcept = 0;
  virtual void reset_caches() noexcept = 0;

 protected:
  ~DeviceBackend() = default;
};

#ifdef OPX_HAS_CUDA
inline constexpr bool has_cuda = true;
extern DeviceBackend* const cuda_backend;
#else
inline constexpr bool has_cuda = false;
inline DeviceBackend* cuda_backend = nullptr;
#endif

}  // namespace opx
