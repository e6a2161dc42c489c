#pragma once

// What a device with memory of its own adds to a back end. All of it may throw `DeviceFault`.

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

/// So that a set of devices fits in a word.
inline constexpr int max_devices = 64;

/// An upload of at most so many bytes is only queued.
inline constexpr std::size_t most_queued_upload_bytes = 1024;

/// A device buffer's copy in host memory. The executioner keeps it.
struct HostSide {
  enum class Fresh : std::uint8_t { device, host, both };
  /// What the host may do through a pointer that it was given. It may have kept it, so a loan never ends.
  enum class Loan : std::uint8_t { none, read, write };

  std::mutex mutex;
  /// Null while only the device's copy is fresh.
  std::shared_ptr<Buffer> memory;
  Fresh fresh = Fresh::device;
  Loan loan = Loan::none;
  /// While there are any, kernels that opx doesn't see may write, so a copy in host memory is of no use.
  int write_leases = 0;
};

/// Each call is ordered after the work that any thread has queued on the buffer, unless both only read.
class DeviceBuffer : public Buffer {
 public:
  DeviceBuffer(std::byte* address, Device device, std::optional<std::size_t> bytes)
      : Buffer(address, device), own_bytes(bytes) {}

  /// Does nothing if it has some. Throws `OutOfDeviceMemory`.
  virtual void take_memory() = 0;
  /// `offset` is in bytes. The host's memory isn't touched after these return.
  virtual void upload(std::int64_t offset, const std::byte* source, std::size_t bytes) = 0;
  virtual void download(std::int64_t offset, std::byte* target, std::size_t bytes) = 0;
  /// For work that the host queues itself, on the calling thread's stream.
  virtual void use_on_current_stream(cuda::Access access) = 0;

  /// Nothing if it wraps device memory, which its owner may change unseen. Such a buffer has no host side.
  const std::optional<std::size_t> own_bytes;
  HostSide host;
};

class DeviceBackend : public Backend {
 public:
  virtual int device_count() = 0;
  /// Checks that ops can run on the device, and readies it.
  virtual void open(Device device) = 0;
  /// The same for linalg, whose libraries are large and so are loaded late.
  virtual void open_linalg() = 0;

  /// It has no memory yet.
  virtual std::shared_ptr<DeviceBuffer> make_buffer(std::size_t bytes, Device device) = 0;
  /// Part of a buffer that has its memory. Work on any of its pieces is ordered as if on all of it.
  virtual std::shared_ptr<DeviceBuffer> make_piece(std::shared_ptr<Buffer> whole, std::size_t offset,
                                                   std::size_t bytes) = 0;
  /// `address` is in the memory of any device, and the buffer is that device's.
  virtual std::shared_ptr<DeviceBuffer> borrow(void* address, std::shared_ptr<const void> owner) = 0;
  virtual cuda::MemoryUse memory_use(Device device) = 0;
  virtual void release_idle_memory(Device device) = 0;

  /// The calling thread's.
  virtual cuda::Stream current_stream(Device device) = 0;
  /// Gives the stream's device, which is `device_of_null` for a handle that doesn't say.
  virtual Device enter_stream(cuda::Stream stream, Device device_of_null) = 0;
  virtual void leave_stream(Device device) noexcept = 0;
  /// For all that the calling thread has queued.
  virtual void wait(Device device) = 0;

  /// Marks an op for the device's own profilers.
  virtual void begin_range(const char* name) noexcept = 0;
  virtual void end_range() noexcept = 0;
  /// None until a device is opened.
  virtual std::vector<CacheStatistics> caches() noexcept = 0;
  virtual void reset_caches() noexcept = 0;

 protected:
  ~DeviceBackend() = default;
};

/// Null in a build without it.
extern DeviceBackend* const cuda_backend;

}  // namespace opx
