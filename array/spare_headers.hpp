#pragma once

// The small objects that describe an array can outlive its workspace's cycle, so they can't lie in the arena.
// A workspace recycles them instead, which keeps a warm loop off the heap. Outside one, the thread keeps a
// few.

#include <cstddef>

#include "array/free_list.hpp"

namespace opx {

class SpareHeaders {
 public:
  static constexpr std::size_t bytes = 288;

  static void* take() {
    if (current != nullptr) [[unlikely]]
      return current->list_.take();
    return ThreadBlocks<bytes>::take();
  }
  static void give_back(void* header) noexcept {
    if (current != nullptr) [[unlikely]]
      return current->list_.give_back(header, most_kept);
    ThreadBlocks<bytes>::give_back(header);
  }

  /// The headers of the thread's current workspace.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local SpareHeaders* current = nullptr;

 private:
  static constexpr std::size_t most_kept = std::size_t{1} << 14U;

  FreeList<bytes> list_;
};

template <class T>
using HeaderAllocator = BlockAllocator<T, SpareHeaders>;

}  // namespace opx
