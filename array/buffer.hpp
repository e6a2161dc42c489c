#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "opx/device.hpp"

namespace opx {

enum class Access : std::uint8_t { read, write };

/// The memory behind arrays. Only its device's back end may go through `address`; the host asks `host_data`.
/// Overlap is judged by `address`, so it is fixed for life: a buffer that takes device memory late gives its
/// host side's.
class Buffer {
 public:
  Buffer(std::byte* address, Device device) : address_(address), device_(device) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  [[nodiscard]] std::byte* address() const { return address_; }
  [[nodiscard]] Device device() const { return device_; }

  /// The fresh contents in host memory. A device's buffer brings them over here.
  virtual std::byte* host_data(Access /*access*/) { return address_; }

 private:
  std::byte* address_;
  Device device_;
};

/// The host's own memory, kept alive by `owner` if there is one.
std::shared_ptr<Buffer> borrow_host_buffer(void* address, std::shared_ptr<const void> owner);

/// Uninitialised host memory, aligned to a cache line. Throws `std::bad_alloc`.
std::shared_ptr<Buffer> allocate_host_buffer(std::size_t bytes);

/// Large blocks are kept for reuse, since fresh pages cost more than most ops.
struct PoolStatistics {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::size_t held_bytes = 0;
  std::size_t limit_bytes = 0;
};

PoolStatistics host_pool_statistics();
void reset_host_pool_statistics();

}  // namespace opx
