#pragma once

// Making and freeing a header and a buffer would take a third of a small op. So each thread keeps a few of
// its small results whole once they are released, and gives them a new shape.
//
// A thread keeps about 0.6 MiB at most. No result is made here while calls are being recorded.

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "array/state.hpp"
#include "support/process/lifetime.hpp"

#if defined(__SANITIZE_THREAD__)
#define OPX_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define OPX_THREAD_SANITIZER
#endif
#endif

namespace opx {

class SpareArrays {
 public:
  static constexpr std::int64_t most_bytes = std::int64_t{16} << 10U;

  SpareArrays();
  SpareArrays(const SpareArrays&) = delete;
  SpareArrays& operator=(const SpareArrays&) = delete;
  ~SpareArrays();

  /// Whether an array of that many elements can be made here.
  static bool serves(DType dtype, std::int64_t size) {
    return size >= 1 && size <= most_bytes && size * size_of(dtype) <= most_bytes;
  }

  /// These two return a new array in C order, with one handle and in no memory gauge, or null if the host is
  /// out of memory. It must be one that this class `serves`.
  static const ArrayState* make(DType dtype, const Dims& shape, std::int64_t size);
  [[gnu::always_inline]] static const ArrayState* make_matrix(DType dtype, std::int64_t rows,
                                                              std::int64_t columns) {
    ArrayState* const state = take(dtype, rows * columns);
    if (state == nullptr) [[unlikely]]
      return nullptr;
    Layout& layout = state->layout;
    if (layout.rank() != 2) [[unlikely]]
      make_rank_two(layout);
    std::int64_t* const shape = layout.shape.begin();
    std::int64_t* const strides = layout.strides.begin();
    shape[0] = rows;
    shape[1] = strides[0] = columns;
    strides[1] = 1;
    layout.size = rows * columns;
    layout.highest = rows * columns - 1;
    layout.order = columns > 1 ? StrideOrder::c : StrideOrder::either;
    layout.dense_c = true;
    return state;
  }

  /// Takes over a state that has lost its last handle, or returns false.
  [[gnu::always_inline]] static bool keep(const ArrayState& state) noexcept {
    SpareArrays* const spares = PerThread<SpareArrays>::existing();
    if (state.spare_class == 0 || spares == nullptr) [[unlikely]]
      return false;
    Stack& stack = spares->stacks_[state.spare_class];
    // `load` adds a result to a gauge afterwards, and a buffer leaves its gauge only when it is destroyed.
    if (stack.count == stack.most || !is_only_owner(state.buffer) || state.buffer->is_in_gauge()) [[unlikely]]
      return false;
    stack.states[stack.count++] = const_cast<ArrayState*>(&state);
    return true;
  }

 private:
  struct Stack {
    std::uint32_t count = 0;
    std::uint32_t most = 0;
    std::array<ArrayState*, 15> states{};
  };

  struct SizeClass {
    std::uint8_t index;
    std::int64_t bytes;
  };

  /// The first classes are the sizes of `SmallBuffer`, and then there are eight to each doubling.
  static constexpr std::uint8_t first_large_class = 4;
  static constexpr std::size_t class_count = first_large_class + 4 * 8;

  [[gnu::always_inline]] static constexpr SizeClass class_of(std::int64_t bytes) {
    if (bytes <= 512) [[likely]]
      return bytes <= 256 ? SizeClass{1, 256} : SizeClass{2, 512};
    if (bytes <= 1024) return {3, 1024};
    const int shift = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bytes - 1))) - 4;
    const std::int64_t steps = (bytes - 1) >> shift;
    return {static_cast<std::uint8_t>(first_large_class + 8 * (shift - 8) + steps), (steps + 1) << shift};
  }

  /// A true answer also orders what follows after all that the other owners did, on any thread.
  static bool is_only_owner(const std::shared_ptr<Buffer>& buffer) {
    if (buffer.use_count() != 1) return false;
#if defined(OPX_THREAD_SANITIZER)
    // The sanitizer doesn't know fences, and dropping a copy acquires too.
    std::shared_ptr<Buffer>(buffer).reset();
#else
    std::atomic_thread_fence(std::memory_order_acquire);
#endif
    return true;
  }

  /// The layout is any that has no gaps, and the caller sets it.
  [[gnu::always_inline]] static ArrayState* take(DType dtype, std::int64_t size) {
    const std::int64_t bytes = size * size_of(dtype);
    SpareArrays* const spares = PerThread<SpareArrays>::existing();
    if (spares == nullptr) [[unlikely]]
      return allocate(dtype, bytes);
    Stack& stack = spares->stacks_[class_of(bytes).index];
    if (stack.count == 0) [[unlikely]]
      return allocate(dtype, bytes);
    ArrayState* const state = stack.states[--stack.count];
    Buffer& buffer = *state->buffer;
    std::construct_at(&buffer.provenance());
    buffer.account(bytes, nullptr);
    state->dtype = dtype;
    state->was_result.store(false, std::memory_order_relaxed);
    state->handles.store(1, std::memory_order_relaxed);
    state->span_end = bytes;
    return state;
  }

  [[gnu::noinline]] static ArrayState* allocate(DType dtype, std::int64_t bytes) noexcept;
  [[gnu::noinline]] static const ArrayState* make_of_any_rank(DType dtype, Layout layout);
  [[gnu::noinline]] static void make_rank_two(Layout& layout);

  std::array<Stack, class_count> stacks_;
};

}  // namespace opx
