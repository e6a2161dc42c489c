#pragma once

// The pool lies over the driver's stream-ordered allocator, so neither a miss nor an eviction stalls the
// stream.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>

#include "array/buffer.hpp"
#include "backends/cuda/runtime/streams.hpp"
#include "opx/cuda.hpp"

namespace opx::cuda {

struct Block {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  Users users{};
};

/// Keeps freed blocks, since a call to the driver's allocator takes as long as a launch. A block is given
/// back while work on it is still queued, and its next user is ordered after that. The caller has `Exclusive`
/// use of the device.
class Pool {
 public:
  explicit Pool(Streams& streams);

  /// Returns a block that is ordered for use on the current lane. Throws `OutOfDeviceMemory`.
  Block take(std::size_t wanted);
  /// Keeps the block for reuse, and calls the driver only to stay within the pool's limit.
  void give_back(Block block) noexcept;
  /// Frees all idle blocks, and waits until the driver has their memory.
  void release_idle();

  /// Runs an action that takes device memory. If the device is full, it calls `release_idle` and retries.
  template <class Action>
  void freeing_idle_memory(Action action) {
    try {
      action();
    } catch (const OutOfDeviceMemory&) {
      release_idle();
      action();
    }
  }

  [[nodiscard]] MemoryUse use() const;
  CacheStatistics statistics{.name = "cuda_pool"};

 private:
  struct Idle {
    Block block;
    std::uint64_t since;
  };

  [[nodiscard]] std::optional<Block> reuse(std::size_t bytes);
  [[nodiscard]] Block allocate(std::size_t bytes);
  /// Frees the blocks that have been idle longest.
  void shrink_to(std::size_t bytes);

  Streams& streams_;
  std::size_t total_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::uint64_t clock_ = 0;
  /// The idle blocks of each size, oldest first.
  std::unordered_map<std::size_t, std::deque<Idle>> idle_;
};

}  // namespace opx::cuda
