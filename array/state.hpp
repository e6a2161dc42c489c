#pragma once

#include <sys/single_threaded.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "array/buffer.hpp"
#include "array/elements/dtypes.hpp"
#include "array/layout.hpp"
#include "array/spare_headers.hpp"
#include "opx/array.hpp"

namespace opx {

/// What a view inherits from its parent, besides the buffer and the dtype.
struct ArrayFlags {
  /// The device on which the array's ops run.
  Device device = Device::cpu();
  bool read_only = false;
  /// The array wraps the program's memory, and so joins ops on any device.
  bool device_agnostic = false;
  /// The array needs a check before its elements are used, as when it is in a workspace or began compressed.
  bool guarded = false;
  /// The array is a placeholder that `fuse` traces, and has only a dtype. It is guarded too.
  bool is_traced = false;
  /// The elements are on several ranks, and the buffer holds a `Shard`. The array is guarded too.
  bool is_sharded = false;
};

/// What an `Array` points at. While it has handles, only their count and the profiler's mark change.
struct detail::ArrayState : ArrayFlags {
  /// The last arguments are those of a constructor of `Layout`, since moving one takes as long as making it.
  template <class... Arguments>
  ArrayState(std::shared_ptr<Buffer> memory, DType type, std::int64_t first, ArrayFlags flags,
             Arguments&&... of_layout)
      : ArrayFlags(flags),
        dtype(type),
        offset(first),
        buffer(std::move(memory)),
        layout(std::forward<Arguments>(of_layout)...) {
    if (layout.size == 0) return;
    span_begin = (offset + layout.lowest) * size_of(dtype);
    span_end = (offset + layout.highest + 1) * size_of(dtype);
    if (!guarded && device == Device::cpu() && buffer != nullptr && buffer->device() == device)
      plain_address = address();
  }

  static void* operator new(std::size_t /*bytes*/) { return SpareHeaders::take(); }
  static void operator delete(void* state) { SpareHeaders::give_back(state); }

  DType dtype;
  /// A recorded op has written it, so it isn't a new array at a dead one's address.
  mutable std::atomic<bool> was_result{false};
  /// It is 0 unless the array covers a buffer of `SpareArrays`, which may then take both back.
  std::uint8_t spare_class = 0;
  mutable std::atomic<std::int64_t> handles{1};
  /// The offset of element 0 from the buffer's address, in elements.
  std::int64_t offset;
  /// The range of bytes that the elements span, counted from the buffer's address.
  std::int64_t span_begin = 0;
  std::int64_t span_end = 0;
  /// The buffer is null in an array that only describes another, for messages and the profile.
  std::shared_ptr<Buffer> buffer;
  Layout layout;
  /// It is `address()` if the array has elements, is on the CPU and isn't guarded, and else null.
  std::byte* plain_address = nullptr;

  /// Returns the address of element 0, in the memory of the buffer's device.
  [[nodiscard]] std::byte* address() const { return buffer->address() + offset * size_of(dtype); }
};

using detail::ArrayState;

static_assert(sizeof(ArrayState) <= SpareHeaders::bytes);

struct detail::ArrayAccess {
  static const ArrayState* state(const Array& array) { return array.state_; }
  static Array adopt(const ArrayState* state) {
    Array array;
    array.state_ = state;
    return array;
  }
  /// Counts one more handle to a state, which may be null. It is inline for the sake of small ops.
  static const ArrayState* retain(const ArrayState* state) {
    if (state == nullptr) return nullptr;
    if (__libc_single_threaded != 0) {
      state->handles.store(state->handles.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    } else {
      state->handles.fetch_add(1, std::memory_order_relaxed);
    }
    return state;
  }
  static Array copy(const Array& array) { return adopt(retain(array.state_)); }
};

[[noreturn]] OPX_API void throw_null_handle();

inline constexpr const char* traced_problem =
    "the array is a placeholder that fuse gave to its function. It has no shape and no values, and serves "
    "only that function's ops.\nTake views and read values outside the function.";

inline const ArrayState& state_of(const Array& array) {
  const ArrayState* const state = detail::ArrayAccess::state(array);
  if (state == nullptr) throw_null_handle();
  return *state;
}

/// Returns the state, or throws an error that names `site` if the array is a null handle, is a placeholder,
/// is sharded or has outlived its workspace.
const ArrayState& state_for(std::string_view asked, const Array& array, const Site& site);
/// Acts as `state_for`, and also decompresses the elements.
const ArrayState& elements_for(std::string_view asked, const Array& array, const Site& site);

inline const Layout& layout_of(const Array& array) { return state_of(array).layout; }

inline Array make_array(std::shared_ptr<Buffer> buffer, DType dtype, Layout layout, std::int64_t offset,
                        ArrayFlags flags) {
  return detail::ArrayAccess::adopt(
      new ArrayState(std::move(buffer), dtype, offset, flags, std::move(layout)));
}

inline ArrayFlags flags_of_new(const Buffer& buffer) {
  return {.device = buffer.device(), .guarded = buffer.workspace_ref.cycle != nullptr};
}

/// These two make an array that covers the whole of a new buffer.
inline Array make_array(std::shared_ptr<Buffer> buffer, DType dtype, Layout layout) {
  const ArrayFlags flags = flags_of_new(*buffer);
  return make_array(std::move(buffer), dtype, std::move(layout), 0, flags);
}
inline Array make_dense_array(std::shared_ptr<Buffer> buffer, DType dtype, const Dims& shape, Order order) {
  const ArrayFlags flags = flags_of_new(*buffer);
  return detail::ArrayAccess::adopt(new ArrayState(std::move(buffer), dtype, 0, flags, shape, order));
}

/// Another view of `parent`'s buffer, whose element 0 is `shift` elements from the parent's.
inline Array make_view(const Array& parent, Layout layout, std::int64_t shift = 0) {
  const ArrayState& state = state_of(parent);
  const std::int64_t offset = state.offset + (layout.size > 0 ? shift : 0);
  return make_array(state.buffer, state.dtype, std::move(layout), offset, state);
}

enum class ComplexPart : std::uint8_t { real, imaginary };

/// A view of one part of each element of a complex array that is resident, or the CPU's.
inline Array part_of(const Array& whole, ComplexPart part) {
  const ArrayState& state = state_of(whole);
  Dims strides = state.layout.strides;
  for (std::int64_t& stride : strides) stride *= 2;
  return make_array(state.buffer, part_dtype(state.dtype), {state.layout.shape, std::move(strides)},
                    state.offset * 2 + (part == ComplexPart::imaginary ? 1 : 0), state);
}

/// Whether the spans of memory that the two cover meet. Their elements may still miss each other.
inline bool may_overlap(const ArrayState& left, const ArrayState& right) {
  const std::intptr_t gap = reinterpret_cast<std::intptr_t>(right.buffer->address()) -
                            reinterpret_cast<std::intptr_t>(left.buffer->address());
  return left.span_begin < gap + right.span_end && gap + right.span_begin < left.span_end;
}

/// Returns text such as "f32[178, 13]".
OPX_API std::string describe(const Array& array);

}  // namespace opx
