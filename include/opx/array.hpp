#pragma once

/// @file
/// `Array`, the n-dimensional array that ops take and return. `creation.hpp` has the functions that make one,
/// and docs/guides/arrays.md is an introduction.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "opx/device.hpp"
#include "opx/dims.hpp"
#include "opx/dtype.hpp"
#include "opx/export.hpp"
#include "opx/fields.hpp"
#include "opx/scalar.hpp"
#include "opx/site.hpp"

namespace opx {

namespace detail {
struct ArrayState;
struct ArrayAccess;

/// An operator can't take a default argument, so its index notes the call site.
struct IndexAt {
  template <std::integral T>
  IndexAt(T position, Site where = Site::here())
      : index(std::is_unsigned_v<T> && static_cast<std::int64_t>(position) < 0
                  ? INT64_MAX
                  : static_cast<std::int64_t>(position)),
        site(where) {}

  std::int64_t index;
  Site site;
};

}  // namespace detail

/// The order of an array's elements in memory. In `c` (row-major) order the last index runs fastest, and in
/// `f` (column-major) order the first does.
enum class Order : std::uint8_t { c, f };

/// A range of indices, by the rules of Python's `start:stop:step`. Negative bounds count from the end, and
/// bounds past an end are clamped.
struct Slice {
  /// The first index. By default the slice begins with the first element, or the last if `step` is negative.
  std::optional<std::int64_t> start{};
  /// The index before which the slice ends. By default the slice runs to the end.
  std::optional<std::int64_t> stop{};
  /// The distance between indices. It may be negative, but not 0.
  std::int64_t step = 1;
};

/// A type that an element can be read as: a number, or the `std::string` of a `utf8` array.
template <class T>
concept Readable = Element<T> || std::same_as<T, std::string>;

template <class T>
class Span;

/// A shared handle, one pointer wide, to a buffer of elements with a dtype, a shape and strides. The rank is
/// from 0 to 32, and the extents may multiply to 2^58.
///
/// Copying the handle copies no element. As with `std::span`, a const handle can be written through.
///
/// A view is an array that shares the buffer of another. It can be written through, unless its elements
/// repeat or the buffer is read-only. Negative axes and indices count from the end, and one out of range is a
/// `ShapeError`.
///
/// Any number of threads may read one array at once. Writing elements that another thread is using is a data
/// race.
class OPX_API Array {
 public:
  /// Makes a null handle. As an `out` it asks for a new array. Any other use is a `ScopeError`.
  Array() = default;
  /// Makes another handle to the same elements.
  Array(const Array& other) noexcept;
  /// Takes over a handle, which becomes null.
  Array(Array&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  /// Makes a named handle refer to another array. To write elements, use `assign`: `x.slice(...) = y` would
  /// write nothing, so it doesn't compile.
  Array& operator=(Array other) & noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  /// Releases the handle. The buffer lives as long as any array or view refers to it.
  ~Array() {
    if (state_ != nullptr) release();
  }

  /// Returns false for a handle that was default-constructed or moved from.
  [[nodiscard]] bool has_value() const { return state_ != nullptr; }

  /// Returns the extent of each axis. `shape()[-1]` is that of the last.
  [[nodiscard]] const Dims& shape() const&;
  /// Returns a copy of a temporary array's shape, so that no reference dangles.
  [[nodiscard]] Dims shape() const&& { return shape(); }
  /// Returns the distance in memory between neighbours along each axis. Strides count elements, and may be
  /// zero or negative.
  [[nodiscard]] const Dims& strides() const&;
  /// Returns a copy of a temporary array's strides, so that no reference dangles.
  [[nodiscard]] Dims strides() const&& { return strides(); }
  /// Returns the number of axes.
  [[nodiscard]] std::int64_t rank() const;
  /// Returns the number of elements.
  [[nodiscard]] std::int64_t size() const;
  /// Returns the type of the elements.
  [[nodiscard]] DType dtype() const;
  /// Returns the device that the array is on.
  [[nodiscard]] Device device() const;
  /// Returns the order that the strides imply. It is `Order::c` where both fit.
  [[nodiscard]] Order order() const;
  /// Returns ND4J's element-wise stride (EWS): the one step, in elements, that visits the whole array. It is
  /// 0 if no single step does.
  [[nodiscard]] std::int64_t ews() const;
  /// Returns whether the elements can't be written, as when the array wraps a const pointer.
  [[nodiscard]] bool read_only() const;

  /// Returns a pointer to element 0. The others lie at the offsets that `strides()` gives. `T` must be the
  /// array's own element type, and const if the array is read-only.
  ///
  /// The pointer is to host memory, which opx keeps up to date. On a GPU that has a lasting cost: every later
  /// op that uses the buffer makes a transfer or, if `T` is const, every op that writes it.
  template <class T>
  requires Element<std::remove_const_t<T>>
  [[nodiscard]] T* data(Site site = Site::here()) const {
    return static_cast<T*>(host_pointer(dtype_of<std::remove_const_t<T>>, !std::is_const_v<T>, site));
  }

  /// Returns the elements as a `std::span`, for range-for and the standard algorithms. They must be
  /// contiguous in row-major order, or it is a `ShapeError`. The rules of `data` apply, so a wrong `T` is a
  /// `DTypeError`.
  template <class T>
  requires Element<std::remove_const_t<T>>
  [[nodiscard]] Span<T> span(Site site = Site::here()) const {
    void* const first = contiguous_host_pointer(dtype_of<std::remove_const_t<T>>, !std::is_const_v<T>, site);
    return {{static_cast<T*>(first), static_cast<std::size_t>(size())}, *this};
  }

  // Views share the buffer, and can be written through. Negative axes and indices count from the end.

  /// Returns `select(0, index)`.
  [[nodiscard]] Array operator[](detail::IndexAt index) const { return select(0, index.index, index.site); }
  /// Returns the view at one index of an axis, without that axis.
  [[nodiscard]] Array select(std::int64_t axis, std::int64_t index, Site site = Site::here()) const;
  /// Returns a view with the axes in reverse order.
  [[nodiscard]] Array transpose() const;
  /// Returns a view whose axis i is axis `axes[i]` of this array.
  [[nodiscard]] Array permute(const Dims& axes, Site site = Site::here()) const;
  /// Returns a view with two axes exchanged.
  [[nodiscard]] Array swapaxes(std::int64_t first, std::int64_t second, Site site = Site::here()) const;
  /// Returns a view with one axis moved to the position `destination`. The others keep their order.
  [[nodiscard]] Array moveaxis(std::int64_t source, std::int64_t destination, Site site = Site::here()) const;
  /// Returns a view without some axes of extent 1: those named, or by default all of them.
  [[nodiscard]] Array squeeze(const Axes& axes = {}, Site site = Site::here()) const;
  /// Returns a view with a new axis of extent 1, which is `axis` of the result.
  [[nodiscard]] Array expand_dims(std::int64_t axis, Site site = Site::here()) const;
  /// Returns a view that runs backwards along the axes named, or by default along all.
  [[nodiscard]] Array flip(const Axes& axes = {}, Site site = Site::here()) const;
  /// Returns a view with the last two axes replaced by their diagonal, or by the one `offset` places above
  /// it.
  [[nodiscard]] Array diagonal(std::int64_t offset = 0, Site site = Site::here()) const;
  /// Returns a view of a range of indices along one axis, as in `x.slice(1, {.start = 2, .stop = -1})`.
  [[nodiscard]] Array slice(std::int64_t axis, const Slice& range, Site site = Site::here()) const;
  /// Cuts an axis into `parts` views of equal length.
  [[nodiscard]] std::vector<Array> split(std::int64_t axis, std::int64_t parts,
                                         Site site = Site::here()) const;
  /// Cuts an axis before each of the `indices`, which gives one view more than there are indices.
  [[nodiscard]] std::vector<Array> split(std::int64_t axis, const Dims& indices,
                                         Site site = Site::here()) const;
  /// Cuts an axis before each index of a braced list. Without this overload, C++ would read `{3}` as a number
  /// of parts.
  [[nodiscard]] std::vector<Array> split(std::int64_t axis, std::initializer_list<std::int64_t> indices,
                                         Site site = Site::here()) const {
    return split(axis, Dims(std::vector(indices)), site);
  }
  /// Returns the view `select(axis, i)` for each i.
  [[nodiscard]] std::vector<Array> unstack(std::int64_t axis = 0, Site site = Site::here()) const;
  /// Returns a view of a larger shape, by NumPy's rule of broadcasting. Axes are repeated by a stride of 0,
  /// and a view that repeats elements can't be written through.
  [[nodiscard]] Array broadcast_to(const Dims& shape, Site site = Site::here()) const;
  /// Returns a tensor along dimension (TAD): the view in which `axes` run and the other indices are fixed.
  /// `index` counts row-major over those other indices. For a shape of `[2, 3, 4]`, `x.tad(5, {1})` is
  /// NumPy's `x[1, :, 1]`.
  [[nodiscard]] Array tad(std::int64_t index, const Axes& axes, Site site = Site::here()) const;
  /// Returns the same elements, taken in row-major order, in another shape. The result is a view if the
  /// strides allow one, and otherwise a copy. One extent may be -1, and is then worked out from the others.
  [[nodiscard]] Array reshape(const Dims& shape, Site site = Site::here()) const;

  /// Returns a contiguous copy in the given order.
  [[nodiscard]] Array copy(Order order = Order::c, Site site = Site::here()) const;
  /// Returns a copy in another dtype. It copies even if the dtype is the same.
  ///
  /// A float becomes an integer by truncating and saturating, and NaN gives 0. Integers wrap. Narrowing a
  /// float rounds once, to nearest even. A complex number gives a real dtype its real part, as in NumPy, and
  /// gives `bool` whether either part isn't 0.
  [[nodiscard]] Array astype(DType dtype, Site site = Site::here()) const;
  /// Returns a copy on `device`, or the array itself if it is there already. Wrapped host memory is copied to
  /// a GPU.
  [[nodiscard]] Array to(Device device, Site site = Site::here()) const;
  /// Writes `source` into the elements. It must have this array's dtype, and broadcast to its shape.
  void assign(const Array& source, Site site = Site::here()) const;
  /// Writes a number into every element.
  void assign(const Scalar& value, Site site = Site::here()) const;

  /// Returns the element of an array that has exactly one. It converts to `T` as `astype` does, but never
  /// panics.
  template <Readable T>
  [[nodiscard]] T item(Site site = Site::here()) const {
    T value{};
    read_item(read_as<T>(), &value, site);
    return value;
  }

  /// Returns the element at an index such as `{i, j}`. It converts to `T` as `item` does.
  template <Readable T>
  [[nodiscard]] T at(const Dims& index, Site site = Site::here()) const {
    T value{};
    read_at(index, read_as<T>(), &value, site);
    return value;
  }

  /// Returns all the elements, in row-major order. It converts to `T` as `item` does.
  template <Readable T>
  [[nodiscard]] std::vector<T> to_vector(Site site = Site::here()) const {
    constexpr bool packed = std::is_same_v<T, bool>;  // std::vector<bool> has no data().
    std::vector<std::conditional_t<packed, std::uint8_t, T>> values(
        has_value() ? static_cast<std::size_t>(size()) : 0);
    read_all(read_as<T>(), values.data(), site);
    if constexpr (packed) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

 private:
  friend struct detail::ArrayAccess;

  template <Readable T>
  static constexpr DType read_as() {
    if constexpr (Element<T>) {
      return dtype_of<T>;
    } else {
      return DType::utf8;
    }
  }

  void release() noexcept;
  [[nodiscard]] void* host_pointer(DType dtype, bool writable, Site site) const;
  [[nodiscard]] void* contiguous_host_pointer(DType dtype, bool writable, Site site) const;
  void read_item(DType dtype, void* value, Site site) const;
  void read_at(const Dims& index, DType dtype, void* value, Site site) const;
  void read_all(DType dtype, void* values, Site site) const;

  const detail::ArrayState* state_ = nullptr;
};

/// A `std::span` that keeps its array alive, so a loop over `exp(x).span<float>()` is safe. A plain
/// `std::span` that is made from it doesn't keep the array.
template <class T>
class Span : public std::span<T> {
 private:
  friend class Array;

  Span(std::span<T> elements, Array owner) : std::span<T>(elements), owner_(std::move(owner)) {}

  Array owner_;
};

namespace detail {

/// An operator can't take a default argument, so its stream notes the call site.
struct StreamAt {
  StreamAt(std::ostream& target, Site where = Site::here()) : stream(target), site(where) {}

  std::ostream& stream;
  Site site;
};

}  // namespace detail

/// Prints the elements as NumPy's `print` does. `io.hpp` has the exact rules.
OPX_API std::ostream& operator<<(detail::StreamAt target, const Array& array);

}  // namespace opx
