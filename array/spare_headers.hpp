#pragma once

// The small objects that describe an array can outlive its workspace's cycle, so they can't lie in the arena.
// A workspace recycles them instead, which keeps a warm loop off the heap.

#include <cstddef>
#include <new>

namespace opx {

/// A free list. Its blocks have one size and come from `operator new`, so any thread may free any of them.
class SpareHeaders {
 public:
  static constexpr std::size_t bytes = 288;

  SpareHeaders() = default;
  SpareHeaders(const SpareHeaders&) = delete;
  SpareHeaders& operator=(const SpareHeaders&) = delete;
  ~SpareHeaders() {
    while (first_ != nullptr) ::operator delete(pop());
  }

  static void* take() {
    return current != nullptr && current->first_ != nullptr ? current->pop() : ::operator new(bytes);
  }
  static void give_back(void* header) noexcept {
    if (current == nullptr || current->count_ == most_kept) return ::operator delete(header);
    current->first_ = new (header) Link{current->first_};
    ++current->count_;
  }

  /// The free list of the thread's current workspace.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local SpareHeaders* current = nullptr;

 private:
  static constexpr std::size_t most_kept = std::size_t{1} << 14U;

  struct Link {
    Link* next;
  };

  void* pop() {
    Link* const link = first_;
    first_ = link->next;
    --count_;
    return link;
  }

  Link* first_ = nullptr;
  std::size_t count_ = 0;
};

/// An allocator that lets `std::allocate_shared` use the spare headers.
template <class T>
struct HeaderAllocator {
  using value_type = T;

  HeaderAllocator() = default;
  template <class Other>
  explicit HeaderAllocator(const HeaderAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t /*one*/) {
    static_assert(sizeof(T) <= SpareHeaders::bytes);
    return static_cast<T*>(SpareHeaders::take());
  }
  void deallocate(T* header, std::size_t /*one*/) noexcept { SpareHeaders::give_back(header); }
  bool operator==(const HeaderAllocator&) const = default;
};

}  // namespace opx
