#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "array/provenance.hpp"
#include "array/workspace_ref.hpp"
#include "opx/device.hpp"

namespace opx {

namespace shadow {
struct Twin;
}  // namespace shadow

/// The memory use of one device's arrays, for the profile.
struct MemoryGauge {
  std::atomic<std::int64_t> allocations{0};
  std::atomic<std::int64_t> held{0};
  std::atomic<std::int64_t> peak{0};
};

/// The memory behind arrays. CPU code may dereference `address` only if `device` is the CPU.
class Buffer {
 public:
  Buffer(std::byte* address, Device device)
      : address_(address),
        device_(device),
        shared_provenance_(device == Device::cpu() ? nullptr : std::make_shared<BufferProvenance>()) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() {
    if (gauge_ != nullptr) [[unlikely]]
      gauge_->held.fetch_sub(bytes_, std::memory_order_relaxed);
  }

  /// The address is null until a device's or compressed buffer takes its memory, and then never changes.
  [[nodiscard]] std::byte* address() const { return address_.load(std::memory_order_relaxed); }
  [[nodiscard]] Device device() const { return device_; }

  [[nodiscard]] BufferProvenance& provenance() {
    return shared_provenance_ ? *shared_provenance_ : own_provenance_;
  }
  /// A device buffer's provenance outlives it, since ops are observed after their operands have gone. The
  /// pointer is null for a CPU buffer.
  [[nodiscard]] const std::shared_ptr<BufferProvenance>& shared_provenance() const {
    return shared_provenance_;
  }

  /// The mode `shadow` keeps its twin here. Unless the provenance `has_twin`, that is null, or only the
  /// memory that an earlier use of the buffer has left.
  [[nodiscard]] std::shared_ptr<shadow::Twin>& twin() { return twin_; }

  /// The size is 0 unless opx allocated the buffer.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// Records the size, and adds it to `gauge` unless that is null. Call it before the buffer is shared.
  void account(std::int64_t bytes, MemoryGauge* gauge) {
    bytes_ = bytes;
    if (gauge != nullptr) [[unlikely]]
      add_to(*gauge);
  }
  [[nodiscard]] bool is_in_gauge() const { return gauge_ != nullptr; }

  /// These are set before the buffer is shared.
  WorkspaceRef workspace_ref;
  /// The buffer began compressed, so `unpack` must be called before the elements are used.
  bool is_packed = false;
  /// The buffer is in a workspace's block, and the next cycle will use its bytes even if it still exists.
  std::atomic<bool> will_be_reused{false};

  /// Decompresses the elements, and returns whether they were still compressed. Any thread may call it.
  virtual bool unpack(const Site& /*site*/) { return false; }

 protected:
  void set_address(std::byte* address) { address_.store(address, std::memory_order_relaxed); }

 private:
  void add_to(MemoryGauge& gauge);

  std::atomic<std::byte*> address_;
  Device device_;
  std::int64_t bytes_ = 0;
  MemoryGauge* gauge_ = nullptr;
  BufferProvenance own_provenance_;
  std::shared_ptr<BufferProvenance> shared_provenance_;
  std::shared_ptr<shadow::Twin> twin_;
};

/// Borrows the program's own memory, which `owner` keeps alive unless it is null.
std::shared_ptr<Buffer> borrow_host_buffer(void* address, std::shared_ptr<const void> owner);

/// Returns the part of a host buffer that starts at `offset` bytes.
std::shared_ptr<Buffer> piece_of_host_buffer(std::shared_ptr<Buffer> whole, std::size_t offset);

/// Returns uninitialised host memory, aligned to a cache line. Throws `std::bad_alloc`.
std::shared_ptr<Buffer> allocate_host_buffer(std::size_t bytes);

struct CacheStatistics {
  const char* name = "";
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::size_t held_bytes = 0;
  /// The limit is 0 for a cache whose possible entries are finite anyway.
  std::size_t limit_bytes = 0;

  CacheStatistics& operator+=(const CacheStatistics& other) {
    hits += other.hits;
    misses += other.misses;
    held_bytes += other.held_bytes;
    limit_bytes += other.limit_bytes;
    return *this;
  }
};

/// Large blocks are kept for reuse, since fresh pages cost more than most ops.
CacheStatistics host_pool_statistics();
void reset_host_pool_statistics();

/// This thread times ops for a report, and so its work is no part of the profile.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool is_measuring = false;
/// Frees the blocks that a measuring thread has left in the pool.
void free_measured_blocks();

}  // namespace opx
