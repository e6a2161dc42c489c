#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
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

/// In `c` order the last index runs fastest in memory, and in `f` order the first does.
enum class Order : std::uint8_t { c, f };

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

/// What an element can be read as: a number, or the `std::string` of a `utf8` array.
template <class T>
concept Readable = Element<T> || std::same_as<T, std::string>;

/// A shared handle to an n-dimensional view of a buffer. Copying the handle copies no element, and, as with
/// `std::span`, a const handle can be written through.
class OPX_API Array {
 public:
  /// Makes a null handle. As an `out` it means "none"; any other use is a `ScopeError`.
  Array() = default;
  Array(const Array& other) noexcept;
  Array(Array&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  /// Rebinds a named handle. To write elements, use `assign`.
  Array& operator=(Array other) & noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Array() {
    if (state_ != nullptr) release();
  }

  /// Returns false for a handle that was default-constructed or moved from.
  [[nodiscard]] bool has_value() const { return state_ != nullptr; }

  [[nodiscard]] const Dims& shape() const&;
  [[nodiscard]] Dims shape() const&& { return shape(); }
  /// The strides are in elements, and may be zero or negative.
  [[nodiscard]] const Dims& strides() const&;
  [[nodiscard]] Dims strides() const&& { return strides(); }
  [[nodiscard]] std::int64_t rank() const;
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Device device() const;
  /// The order is derived from the strides, and is `Order::c` where both fit.
  [[nodiscard]] Order order() const;
  /// The element-wise stride: the one step, in elements, that visits the whole array, or 0 if there is none.
  [[nodiscard]] std::int64_t ews() const;
  [[nodiscard]] bool read_only() const;

  /// Points at element 0. `T` must be the array's own type, and const if the array is read-only. The pointer
  /// is to host memory, which opx keeps up to date. On a GPU that costs every later op on the buffer a
  /// transfer: each that writes it if `T` is const, else each that uses it.
  template <class T>
  requires Element<std::remove_const_t<T>>
  [[nodiscard]] T* data(Site site = Site::here()) const {
    return static_cast<T*>(host_pointer(dtype_of<std::remove_const_t<T>>, !std::is_const_v<T>, site));
  }

  // Views share the buffer, and can be written through. Negative axes and indices count from the end.

  /// Returns `select(0, index)`.
  [[nodiscard]] Array operator[](detail::IndexAt index) const { return select(0, index.index, index.site); }
  /// Returns the view at one index of an axis, without that axis.
  [[nodiscard]] Array select(std::int64_t axis, std::int64_t index, Site site = Site::here()) const;
  /// Reverses the axes.
  [[nodiscard]] Array transpose() const;
  [[nodiscard]] Array permute(const Dims& axes, Site site = Site::here()) const;
  [[nodiscard]] Array swapaxes(std::int64_t first, std::int64_t second, Site site = Site::here()) const;
  /// Moves one axis to the position `destination`, and keeps the order of the others.
  [[nodiscard]] Array moveaxis(std::int64_t source, std::int64_t destination, Site site = Site::here()) const;
  /// Removes axes of extent 1: those named, or by default all of them.
  [[nodiscard]] Array squeeze(const Axes& axes = {}, Site site = Site::here()) const;
  /// Inserts an axis of extent 1, which is `axis` of the result.
  [[nodiscard]] Array expand_dims(std::int64_t axis, Site site = Site::here()) const;
  /// Reverses the order of the elements along the axes named, or by default along all.
  [[nodiscard]] Array flip(const Axes& axes = {}, Site site = Site::here()) const;
  /// Replaces the last two axes by their diagonal, or by the one `offset` places above it.
  [[nodiscard]] Array diagonal(std::int64_t offset = 0, Site site = Site::here()) const;
  [[nodiscard]] Array slice(std::int64_t axis, const Slice& range, Site site = Site::here()) const;
  /// Cuts an axis into `parts` slices of equal length.
  [[nodiscard]] std::vector<Array> split(std::int64_t axis, std::int64_t parts,
                                         Site site = Site::here()) const;
  /// Cuts an axis before each of the `indices`, which gives one slice more than there are indices.
  [[nodiscard]] std::vector<Array> split(std::int64_t axis, const Dims& indices,
                                         Site site = Site::here()) const;
  /// This overload keeps `{3}` a list of indices, where C++ would read it as a number of parts.
  [[nodiscard]] std::vector<Array> split(std::int64_t axis, std::initializer_list<std::int64_t> indices,
                                         Site site = Site::here()) const {
    return split(axis, Dims(std::vector(indices)), site);
  }
  /// Returns `select(axis, i)` for each i.
  [[nodiscard]] std::vector<Array> unstack(std::int64_t axis = 0, Site site = Site::here()) const;
  [[nodiscard]] Array broadcast_to(const Dims& shape, Site site = Site::here()) const;
  /// Returns a tensor along dimension (TAD): the view in which `axes` run and the other indices are fixed.
  /// `index` counts row-major over those other indices.
  [[nodiscard]] Array tad(std::int64_t index, const Axes& axes, Site site = Site::here()) const;
  /// Keeps row-major order, and copies only if no view can. One extent may be -1, for "the rest".
  [[nodiscard]] Array reshape(const Dims& shape, Site site = Site::here()) const;

  [[nodiscard]] Array copy(Order order = Order::c, Site site = Site::here()) const;
  /// Returns a converted copy, even for the same dtype. Floats become integers by truncating and saturating,
  /// NaN giving 0; integers wrap. A complex number gives a real dtype its real part, and `bool` whether
  /// either part isn't 0.
  [[nodiscard]] Array astype(DType dtype, Site site = Site::here()) const;
  /// Returns a copy on `device`, or the array itself if it is there. Wrapped host memory is copied to a GPU.
  [[nodiscard]] Array to(Device device, Site site = Site::here()) const;
  /// Writes `source`, which must have this dtype and broadcast to this shape, into the elements.
  void assign(const Array& source, Site site = Site::here()) const;
  void assign(const Scalar& value, Site site = Site::here()) const;

  // Reads convert to `T` as `astype` does, and never panic.

  /// Returns the element of an array that has exactly one.
  template <Readable T>
  [[nodiscard]] T item(Site site = Site::here()) const {
    T value{};
    read_item(read_as<T>(), &value, site);
    return value;
  }

  /// Returns one element. Negative indices count from the end.
  template <Readable T>
  [[nodiscard]] T at(const Dims& index, Site site = Site::here()) const {
    T value{};
    read_at(index, read_as<T>(), &value, site);
    return value;
  }

  /// Returns all elements, in row-major order.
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
  void read_item(DType dtype, void* value, Site site) const;
  void read_at(const Dims& index, DType dtype, void* value, Site site) const;
  void read_all(DType dtype, void* values, Site site) const;

  const detail::ArrayState* state_ = nullptr;
};

namespace detail {

/// An operator can't take a default argument, so its stream notes the call site.
struct StreamAt {
  StreamAt(std::ostream& target, Site where = Site::here()) : stream(target), site(where) {}

  std::ostream& stream;
  Site site;
};

}  // namespace detail

/// Prints the elements as NumPy's `print` does.
OPX_API std::ostream& operator<<(detail::StreamAt target, const Array& array);

}  // namespace opx
