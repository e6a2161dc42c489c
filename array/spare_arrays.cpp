#include "array/spare_arrays.hpp"

#include <new>

namespace opx {
namespace {

/// Assigning a layout would take twice as long.
template <class... Arguments>
void replace_layout(Layout& layout, const Arguments&... arguments) {
  std::destroy_at(&layout);
  std::construct_at(&layout, arguments...);
}

}  // namespace

SpareArrays::SpareArrays() {
  static_assert(class_of(1025).index == first_large_class && class_of(most_bytes).index == class_count - 1);
  constexpr std::uint32_t most_large = 3;
  for (std::size_t index = 0; index < stacks_.size(); ++index)
    stacks_[index].most = index < first_large_class ? stacks_[index].states.size() : most_large;
}

SpareArrays::~SpareArrays() {
  for (Stack& stack : stacks_) {
    while (stack.count > 0) delete stack.states[--stack.count];
  }
}

ArrayState* SpareArrays::allocate(DType dtype, std::int64_t bytes) noexcept try {
  // Class 0 is never kept, and has no spare room that would hide an overrun from a sanitizer.
  const SizeClass size_class = keeps_freed_blocks() ? class_of(bytes) : SizeClass{0, bytes};
  if (size_class.index != 0) PerThread<SpareArrays>::get();
  std::shared_ptr<Buffer> buffer = allocate_host_buffer(static_cast<std::size_t>(size_class.bytes));
  buffer->account(bytes, nullptr);
  auto* const state = new ArrayState(std::move(buffer), dtype, 0, {}, RowMajor(), 1, 1);
  state->span_end = bytes;
  state->spare_class = size_class.index;
  return state;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void SpareArrays::make_rank_two(Layout& layout) { replace_layout(layout, RowMajor(), 1, 1); }

[[gnu::flatten, gnu::hot]] const ArrayState* SpareArrays::make(DType dtype, const Dims& shape,
                                                               std::int64_t size) {
  const std::size_t rank = shape.size();
  if (rank == 2) return make_matrix(dtype, shape.begin()[0], shape.begin()[1]);
  if (rank > 2) return make_of_any_rank(dtype, dense_layout(shape, Order::c));
  ArrayState* const state = take(dtype, size);
  if (state == nullptr) return nullptr;
  Layout& layout = state->layout;
  if (layout.rank() != rank) {
    rank == 1 ? replace_layout(layout, RowMajor(), size) : replace_layout(layout, RowMajor());
  } else if (rank == 1) {
    *layout.shape.begin() = layout.size = size;
    layout.highest = size - 1;
  }
  return state;
}

const ArrayState* SpareArrays::make_of_any_rank(DType dtype, Layout layout) {
  ArrayState* const state = take(dtype, layout.size);
  if (state != nullptr) state->layout = std::move(layout);
  return state;
}

}  // namespace opx
