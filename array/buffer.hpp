#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "array/provenance.hpp"
#include "array/workspace_ref.hpp"
#include "opx/device.hpp"

namespace opx {

/// The bytes of one device's arrays, for the profile.
struct MemoryGauge {
  std::atomic<std::int64_t> allocations{0};
  std::atomic<std::int64_t> held{0};
  std::atomic<std::int64_t> peak{0};
};

/// The memory behind arrays. The host may go through `address` only if `device` is the CPU.
class Buffer {
 public:
  Buffer(std::byte* address, Device device)
      : address_(address),
        device_(device),
        shared_story_(device == Device::cpu() ? nullptr : std::make_shared<Story>()) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() {
    if (gauge_ != nullptr) gauge_->held.fetch_sub(bytes_, std::memory_order_relaxed);
  }

  /// Null while a device's buffer, or a compressed one, hasn't taken its memory. It doesn't change after
  /// that.
  [[nodiscard]] std::byte* address() const { return address_.load(std::memory_order_relaxed); }
  [[nodiscard]] Device device() const { return device_; }

  [[nodiscard]] Story& story() { return shared_story_ ? *shared_story_ : own_story_; }
  /// A device's story outlives its buffer, since ops are observed after their operands have gone. Null for
  /// the CPU's.
  [[nodiscard]] const std::shared_ptr<Story>& shared_story() const { return shared_story_; }

  /// 0 unless opx allocated it.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// Call it before the buffer is shared. `gauge` may be null.
  void account(std::int64_t bytes, MemoryGauge* gauge);

  /// These are set before the buffer is shared.
  Tenancy tenancy;
  /// It began compressed, so `unpack` must be called before the elements are used.
  bool is_packed = false;

  /// Gives it its elements, and says whether it lacked them. Any thread may call it.
  virtual bool unpack(const Site& /*site*/) { return false; }

 protected:
  void set_address(std::byte* address) { address_.store(address, std::memory_order_relaxed); }

 private:
  std::atomic<std::byte*> address_;
  Device device_;
  std::int64_t bytes_ = 0;
  MemoryGauge* gauge_ = nullptr;
  Story own_story_;
  std::shared_ptr<Story> shared_story_;
};

/// The host's own memory, kept alive by `owner` if there is one.
std::shared_ptr<Buffer> borrow_host_buffer(void* address, std::shared_ptr<const void> owner);

/// Part of another host buffer, from `offset` bytes on.
std::shared_ptr<Buffer> piece_of_host_buffer(std::shared_ptr<Buffer> whole, std::size_t offset);

/// Uninitialised host memory, aligned to a cache line. Throws `std::bad_alloc`.
std::shared_ptr<Buffer> allocate_host_buffer(std::size_t bytes);

struct CacheStatistics {
  const char* name = "";
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::size_t held_bytes = 0;
  /// 0 if it is bounded by what there is to keep.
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
/// Takes the blocks that such a thread has left out of the pool.
void free_measured_blocks();

}  // namespace opx
