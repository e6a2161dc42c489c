#pragma once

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

  /// For use on the current lane. Throws `OutOfDeviceMemory`.
  Block take(std::size_t wanted);
  /// It calls the driver only to keep to its limit.
  void give_back(Block block) noexcept;
  /// Waits until the driver has the memory.
  void release_idle();

  /// Runs what takes memory from the driver by another way, and again after `release_idle` if there was none.
  template <class Action>
  void making_room(Action action) {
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
  /// By size, the oldest first.
  std::unordered_map<std::size_t, std::deque<Idle>> idle_;
};

}  // namespace opx::cuda
