#include "array/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "array/small_buffer.hpp"
#include "array/spare_headers.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20U;
/// Smaller blocks aren't pooled. From this size on, malloc may map and unmap each block.
constexpr std::size_t least_pooled_bytes = std::size_t{128} << 10U;
constexpr std::size_t pool_limit_bytes = std::size_t{512} << 20U;
constexpr std::size_t pool_limit_blocks = 32;

/// A block is aligned by hand, since `aligned_alloc` is several times slower than `malloc` for small ones.
struct Block {
  void* allocation = nullptr;
  std::byte* address = nullptr;
  std::size_t bytes = 0;
  bool was_measured = false;

  /// `allocation` is null if there is no memory.
  static Block allocate(std::size_t bytes) {
    const bool huge = bytes >= 2 * huge_page;
    const std::size_t alignment = huge ? huge_page : cache_line;
    std::size_t space = bytes + alignment;
    void* const allocation = std::malloc(space);
    if (allocation == nullptr) return {};
    void* address = allocation;
    std::align(alignment, bytes, address, space);
    if (huge) madvise(address, bytes, MADV_HUGEPAGE);
    return {allocation, static_cast<std::byte*>(address), bytes};
  }
};

/// There are eight sizes to each doubling, so that nearly equal arrays share blocks.
std::size_t block_size_for(std::size_t wanted) {
  const std::size_t step = std::bit_floor(wanted) / 8;
  return (wanted + step - 1) & ~(step - 1);
}

/// The last few blocks that a thread has freed, of those too small for the pool. If `free` had them, it would
/// often give the top of the heap back to the system, and each round of a loop would fault it in again.
class RecentBlocks {
 public:
  RecentBlocks() = default;
  RecentBlocks(const RecentBlocks&) = delete;
  RecentBlocks& operator=(const RecentBlocks&) = delete;
  ~RecentBlocks() {
    while (count_ > 0) std::free(blocks_[--count_].allocation);
  }

  Block take(std::size_t bytes) {
    for (std::size_t i = count_; i-- > 0;) {
      if (blocks_[i].bytes == bytes) return remove(i);
    }
    return Block::allocate(bytes);
  }

  void give_back(const Block& block) {
    if (count_ == blocks_.size()) std::free(remove(0).allocation);
    blocks_[count_++] = block;
  }

 private:
  Block remove(std::size_t place) {
    const Block block = blocks_[place];
    for (--count_; place < count_; ++place) blocks_[place] = blocks_[place + 1];
    return block;
  }

  std::array<Block, 8> blocks_;
  std::size_t count_ = 0;
};

class Pool {
 public:
  Pool() {
    idle_.reserve(pool_limit_blocks + 1);  // `give_back` must not throw.
  }

  Block take(std::size_t bytes) {
    const std::lock_guard lock(mutex);
    const auto found =
        std::find_if(idle_.rbegin(), idle_.rend(), [&](const Block& idle) { return idle.bytes == bytes; });
    if (found != idle_.rend()) {
      const Block block = *found;
      idle_.erase(std::next(found).base());
      statistics_.held_bytes -= bytes;
      statistics_.hits += is_measuring ? 0 : 1;
      return block;
    }
    statistics_.misses += is_measuring ? 0 : 1;
    if (const Block block = Block::allocate(bytes); block.allocation != nullptr) return block;
    while (!idle_.empty()) free_oldest();
    return Block::allocate(bytes);
  }

  void give_back(const Block& block) {
    if (block.bytes > pool_limit_bytes) return std::free(block.allocation);
    const std::lock_guard lock(mutex);
    idle_.emplace_back(block).was_measured = is_measuring;
    statistics_.held_bytes += block.bytes;
    while (statistics_.held_bytes > pool_limit_bytes || idle_.size() > pool_limit_blocks) free_oldest();
  }

  void free_measured() {
    const std::lock_guard lock(mutex);
    std::stable_partition(idle_.begin(), idle_.end(), [](const Block& block) { return block.was_measured; });
    while (!idle_.empty() && idle_.front().was_measured) free_oldest();
  }

  CacheStatistics statistics() {
    const std::lock_guard lock(mutex);
    return statistics_;
  }

  void reset_statistics() {
    const std::lock_guard lock(mutex);
    statistics_.hits = statistics_.misses = 0;
  }

  std::mutex mutex;

 private:
  void free_oldest() {
    statistics_.held_bytes -= idle_.front().bytes;
    std::free(idle_.front().allocation);
    idle_.erase(idle_.begin());
  }

  std::vector<Block> idle_;
  CacheStatistics statistics_{.name = "host_pool", .limit_bytes = pool_limit_bytes};
};

const LockedAcrossFork<Pool> pool_fork_lock;

class OwnedBuffer final : public Buffer {
 public:
  explicit OwnedBuffer(std::size_t bytes) : OwnedBuffer(take_block(bytes)) {}
  ~OwnedBuffer() override {
    if (block_.bytes >= least_pooled_bytes) {
      process_wide<Pool>().give_back(block_);
    } else if (RecentBlocks* const recent = PerThread<RecentBlocks>::existing()) {
      recent->give_back(block_);
    } else {
      std::free(block_.allocation);
    }
  }

 private:
  explicit OwnedBuffer(const Block& block) : Buffer(block.address, Device::cpu()), block_(block) {
    if (block.allocation == nullptr) throw std::bad_alloc();
  }

  static Block take_block(std::size_t wanted) {
    const std::size_t bytes = block_size_for(wanted);
    if (bytes >= least_pooled_bytes) return process_wide<Pool>().take(bytes);
    return keeps_freed_blocks() ? PerThread<RecentBlocks>::get().take(bytes) : Block::allocate(wanted);
  }

  Block block_;
};

class BorrowedBuffer final : public Buffer {
 public:
  BorrowedBuffer(void* address, std::shared_ptr<const void> owner)
      : Buffer(static_cast<std::byte*>(address), Device::cpu()), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace

void Buffer::add_to(MemoryGauge& gauge) {
  gauge_ = &gauge;
  gauge.allocations.fetch_add(1, std::memory_order_relaxed);
  const std::int64_t held = gauge.held.fetch_add(bytes_, std::memory_order_relaxed) + bytes_;
  for (std::int64_t peak = gauge.peak; held > peak && !gauge.peak.compare_exchange_weak(peak, held);) {
  }
}

std::shared_ptr<Buffer> borrow_host_buffer(void* address, std::shared_ptr<const void> owner) {
  return std::make_shared<BorrowedBuffer>(address, std::move(owner));
}

std::shared_ptr<Buffer> piece_of_host_buffer(std::shared_ptr<Buffer> whole, std::size_t offset) {
  std::byte* const address = whole->address() + offset;
  return std::allocate_shared<BorrowedBuffer>(HeaderAllocator<BorrowedBuffer>(), address, std::move(whole));
}

std::shared_ptr<Buffer> allocate_host_buffer(std::size_t bytes) {
  if (bytes <= most_small_buffer_bytes()) return new_small_buffer(bytes);
  return std::allocate_shared<OwnedBuffer>(HeaderAllocator<OwnedBuffer>(), bytes);
}

CacheStatistics host_pool_statistics() { return process_wide<Pool>().statistics(); }

void free_measured_blocks() { process_wide<Pool>().free_measured(); }

void reset_host_pool_statistics() { process_wide<Pool>().reset_statistics(); }

}  // namespace opx
