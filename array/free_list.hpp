#pragma once

#include <cstddef>
#include <new>

#include "support/process/lifetime.hpp"

namespace opx {

[[gnu::weak, gnu::visibility("default")]] void start_address_sanitizer() __asm__("__asan_init");

/// A thread keeps no freed blocks under AddressSanitizer, which couldn't see that they are freed. It is asked
/// at run time, since a program may have the sanitizer though opx was built without.
inline bool keeps_freed_blocks() { return __builtin_expect(&start_address_sanitizer == nullptr, true); }

/// Keeps freed blocks of one size for reuse. They come from `operator new`, so a block may go back to any
/// list of its size, on any thread.
template <std::size_t bytes>
class FreeList {
 public:
  FreeList() = default;
  FreeList(const FreeList&) = delete;
  FreeList& operator=(const FreeList&) = delete;
  ~FreeList() {
    while (first_ != nullptr) ::operator delete(take());
  }

  void* take() {
    Link* const link = first_;
    if (link == nullptr) [[unlikely]]
      return ::operator new(bytes);
    first_ = link->next;
    --count_;
    return link;
  }
  void give_back(void* block, std::size_t most_kept) noexcept {
    if (count_ >= most_kept) return ::operator delete(block);
    first_ = new (block) Link{first_};
    ++count_;
  }

 private:
  struct Link {
    Link* next;
  };

  Link* first_ = nullptr;
  std::size_t count_ = 0;
};

/// Each thread keeps a few blocks of this size, since `malloc` and `free` would be a third of a small op.
template <std::size_t size>
struct ThreadBlocks {
  static constexpr std::size_t bytes = size;

  static void* take() { return PerThread<FreeList<bytes>>::get().take(); }
  static void give_back(void* block) noexcept {
    FreeList<bytes>* const list = PerThread<FreeList<bytes>>::existing();
    list != nullptr&& keeps_freed_blocks() ? list->give_back(block, most_kept) : ::operator delete(block);
  }

 private:
  static constexpr std::size_t most_kept = 32;
};

/// An allocator that lets `std::allocate_shared` use such blocks.
template <class T, class Blocks>
struct BlockAllocator {
  using value_type = T;

  BlockAllocator() = default;
  template <class Other>
  explicit BlockAllocator(const BlockAllocator<Other, Blocks>& /*other*/) {}

  T* allocate(std::size_t /*one*/) {
    static_assert(sizeof(T) <= Blocks::bytes);
    return static_cast<T*>(Blocks::take());
  }
  void deallocate(T* block, std::size_t /*one*/) noexcept { Blocks::give_back(block); }
  bool operator==(const BlockAllocator&) const = default;
};

}  // namespace opx
