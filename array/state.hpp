#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "array/buffer.hpp"
#include "array/dtypes.hpp"
#include "array/layout.hpp"
#include "opx/array.hpp"

namespace opx {

/// What an `Array` points at. Nothing in it changes but the count of handles.
struct detail::ArrayState {
  ArrayState(std::shared_ptr<Buffer> memory, DType type, Layout&& arrangement, std::int64_t first,
             bool is_read_only)
      : dtype(type),
        read_only(is_read_only),
        device(memory->device()),
        offset(first),
        buffer(std::move(memory)),
        layout(std::move(arrangement)) {
    if (layout.size == 0) return;
    const auto base = reinterpret_cast<std::intptr_t>(buffer->address());
    span_begin = base + (offset + layout.lowest) * size_of(dtype);
    span_end = base + (offset + layout.highest + 1) * size_of(dtype);
  }

  mutable std::atomic<std::int64_t> handles{1};
  DType dtype;
  bool read_only;
  Device device;
  /// Of element 0 from the buffer's address, in elements.
  std::int64_t offset;
  /// The addresses that the elements lie between.
  std::intptr_t span_begin = 0;
  std::intptr_t span_end = 0;
  std::shared_ptr<Buffer> buffer;
  Layout layout;

  /// Element 0, in fresh host memory.
  [[nodiscard]] std::byte* host_data(Access access) const {
    return buffer->host_data(access) + offset * size_of(dtype);
  }
};

using detail::ArrayState;

struct detail::ArrayAccess {
  static const ArrayState* state(const Array& array) { return array.state_; }
  static Array adopt(const ArrayState* state) {
    Array array;
    array.state_ = state;
    return array;
  }
};

[[noreturn]] void throw_null_handle();

inline const ArrayState& state_of(const Array& array) {
  const ArrayState* const state = detail::ArrayAccess::state(array);
  if (state == nullptr) throw_null_handle();
  return *state;
}

/// For functions that know their caller, so that the error for a handle to nothing says where.
const ArrayState& state_for(std::string_view asked, const Array& array, const Site& site);

inline const Layout& layout_of(const Array& array) { return state_of(array).layout; }

inline Array make_array(std::shared_ptr<Buffer> buffer, DType dtype, Layout layout, std::int64_t offset = 0,
                        bool read_only = false) {
  return detail::ArrayAccess::adopt(
      new ArrayState(std::move(buffer), dtype, std::move(layout), offset, read_only));
}

/// Another view of `parent`'s buffer, whose element 0 is `shift` elements from the parent's.
inline Array make_view(const Array& parent, Layout layout, std::int64_t shift = 0) {
  const ArrayState& state = state_of(parent);
  const std::int64_t offset = state.offset + (layout.size > 0 ? shift : 0);
  return make_array(state.buffer, state.dtype, std::move(layout), offset, state.read_only);
}

/// Whether the spans of memory that the two cover meet. Their elements may still miss each other.
inline bool may_overlap(const ArrayState& left, const ArrayState& right) {
  return left.span_begin < right.span_end && right.span_begin < left.span_end;
}

/// As in "f32[178, 13]".
std::string describe(const Array& array);

}  // namespace opx
