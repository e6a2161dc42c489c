#pragma once

// A small op's arithmetic takes less time than an `Execution` and a plan do. So while a call leaves nothing
// to refuse, record or explain, `dispatch` first lets the op take a short path to its kernel. That path may
// give up at any point with the operands intact, and the general path then runs as if it hadn't been tried.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "array/spare_arrays.hpp"
#include "executioner/call.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/fusion/tracer.hpp"
#include "executioner/memory/workspaces.hpp"
#include "executioner/panic/intended_infs.hpp"
#include "executioner/panic/op_history.hpp"

namespace opx {

/// A call with one or two operands, whose arrays each have a `plain_address`, and one dtype that the op
/// takes. The functions that inline it are marked hot: behind so many tests, g++ would optimise for size.
class ShortCall {
 public:
  ShortCall(const ShortCall&) = delete;
  ShortCall& operator=(const ShortCall&) = delete;
  [[gnu::always_inline]] ~ShortCall() {
    if (made_ != nullptr) detail::ArrayAccess::adopt(made_);
  }

  /// These two return null for a number or for no operand.
  [[nodiscard]] const ArrayState* x() const { return x_; }
  [[nodiscard]] const ArrayState* y() const { return y_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  /// The path must give up if it writes a NaN or Inf.
  [[nodiscard]] bool watches() const { return watches_; }

  /// Whether the path may read an array that is an option too.
  [[nodiscard]] bool admits(const ArrayState& option) const {
    return option.dtype == dtype_ && is_plain(option) && (out_ == nullptr || !may_overlap(option, *out_));
  }
  /// Lets `out` be one of the operands, unless the path `watches`. It must not give up once it has written.
  void allow_in_place() { works_in_place_ = !watches_; }

  /// These two return the array to write, which is dense and in C order, or null if the path must give up.
  [[gnu::always_inline]] const ArrayState* prepare(DType dtype, const Dims& shape, std::int64_t size) {
    const auto has_shape = [&](const ArrayState& array) { return array.layout.shape == shape; };
    if (!can_write(dtype, size, has_shape)) [[unlikely]]
      return nullptr;
    if (out_ != nullptr) return out_;
    return made_ = shape.size() == 2 ? SpareArrays::make_matrix(dtype, shape.begin()[0], shape.begin()[1])
                                     : SpareArrays::make(dtype, shape, size);
  }
  [[gnu::always_inline]] const ArrayState* prepare_matrix(std::int64_t rows, std::int64_t columns) {
    const auto has_shape = [=](const ArrayState& array) __attribute__((always_inline)) {
      const Dims& shape = array.layout.shape;
      return shape.size() == 2 && shape.begin()[0] == rows && shape.begin()[1] == columns;
    };
    if (!can_write(dtype_, rows * columns, has_shape)) [[unlikely]]
      return nullptr;
    return out_ != nullptr ? out_ : made_ = SpareArrays::make_matrix(dtype_, rows, columns);
  }

 private:
  friend class Dispatcher;

  ShortCall() = default;

  /// Returns false if the call needs the general path.
  [[gnu::always_inline]] bool begin(const Call& call, const Array& out) {
    const Settings* const current = loaded_settings.load(std::memory_order_acquire);
    if (active_tracer != nullptr || current == nullptr) [[unlikely]]
      return false;
    const Mode mode = current_mode(*current);
    if ((mode | Mode::any_panic) != Mode::any_panic || current->trace || has_queued || in_workspace())
        [[unlikely]]
      return false;
    watches_ = mode != Mode::disabled;
    if (watches_ && call.op->panics != Panics::always) [[unlikely]]
      return false;

    const Array* const x = call.inputs[0].array;
    const Array* const y = call.inputs[1].array;
    if (x != nullptr && !take(x_, *x)) [[unlikely]]
      return false;
    if (y != nullptr && !take(y_, *y)) [[unlikely]]
      return false;
    if (out.has_value() && !take(out_, out)) [[unlikely]]
      return false;
    if (x == nullptr && y == nullptr) [[unlikely]]
      return false;
    dtype_ = (x != nullptr ? x_ : y_)->dtype;
    return __builtin_expect(
        (y == nullptr || y_->dtype == dtype_) && call.op->dtypes.has(dtype_) && call.op->own_dtype_mask == 0,
        true);
  }

  [[gnu::always_inline]] Array finish(const Call& call) {
    if (watches_) count_in_op_history(call.op->name, call.site.file, call.site.line);
    return detail::ArrayAccess::adopt(out_ != nullptr ? detail::ArrayAccess::retain(out_)
                                                      : std::exchange(made_, nullptr));
  }

  [[gnu::always_inline]] static bool is_plain(const ArrayState& array) {
    return __builtin_expect(array.plain_address != nullptr, true) &&
           (__builtin_expect(!has_intended_infs.load(std::memory_order_relaxed), true) ||
            !array.buffer->provenance().infs_are_intended());
  }

  [[gnu::always_inline]] static bool take(const ArrayState*& place, const Array& array) {
    place = detail::ArrayAccess::state(array);
    return place != nullptr && is_plain(*place);
  }

  template <class HasShape>
  [[nodiscard, gnu::always_inline]] bool can_write(DType dtype, std::int64_t size,
                                                   const HasShape& has_shape) const {
    if (!SpareArrays::serves(dtype, size) || (watches_ && !dtypes::inexact.has(dtype))) [[unlikely]]
      return false;
    if (out_ == nullptr) [[likely]]
      return gives_c_order(has_shape);
    const auto clashes = [this](const ArrayState* input) __attribute__((always_inline)) {
      if (input == nullptr) return false;
      return input == out_ ? !works_in_place_ : may_overlap(*input, *out_);
    };
    return out_->dtype == dtype && has_shape(*out_) && out_->layout.dense_c && !out_->read_only &&
           !clashes(x_) && !clashes(y_) && (!watches_ || out_->buffer->provenance().has_no_origin());
  }

  /// Whether `Execution` would give a new result C order.
  template <class HasShape>
  [[nodiscard, gnu::always_inline]] bool gives_c_order(const HasShape& is_full_sized) const {
    const bool x_is_f = x_ != nullptr && x_->layout.order == StrideOrder::f;
    const bool y_is_f = y_ != nullptr && y_->layout.order == StrideOrder::f;
    if (x_is_f == y_is_f) return !x_is_f;
    const ArrayState* const other = x_is_f ? y_ : x_;
    return other != nullptr && (is_full_sized(*other) || !is_full_sized(x_is_f ? *x_ : *y_));
  }

  const ArrayState* x_ = nullptr;
  const ArrayState* y_ = nullptr;
  const ArrayState* out_ = nullptr;
  /// The call owns this array's one handle.
  const ArrayState* made_ = nullptr;
  DType dtype_ = DType::f32;
  bool watches_ = false;
  bool works_in_place_ = false;
};

/// `work(short_call)` returns whether it has prepared and written the result.
template <class Work>
struct ShortPath {
  Work work;
};

template <class Work>
ShortPath(Work) -> ShortPath<Work>;

}  // namespace opx
