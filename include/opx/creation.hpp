#pragma once

/// @file
/// The functions that make arrays: filled with a value, evenly spaced, copied from C++ values, or wrapped
/// around your own memory. `random.hpp` makes random arrays, and `io.hpp` loads files.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "opx/array.hpp"

namespace opx {

/// The options of `zeros`, `arange` and the other functions that make a new array.
struct CreationOptions {
  /// By default this is `f32`, or what `OPX_DTYPE` or `set_default_dtype` has set.
  std::optional<DType> dtype{};
  /// The order of the elements in memory.
  Order order = Order::c;
  /// By default this is the CPU, or what `OPX_DEVICE` or `set_default_device` has set.
  std::optional<Device> device{};
};

/// Returns an array whose elements are uninitialised.
OPX_API Array empty(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
/// Returns an array of zeros.
OPX_API Array zeros(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
/// Returns an array of ones.
OPX_API Array ones(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
/// Returns an array in which every element is `value`. The dtype comes from the options, not from the value.
OPX_API Array full(const Dims& shape, const Scalar& value, const CreationOptions& options = {},
                   Site site = Site::here());
/// Returns zeros with x's shape, dtype, order and device.
OPX_API Array zeros_like(const Array& x, Site site = Site::here());
/// Returns ones with x's shape, dtype, order and device.
OPX_API Array ones_like(const Array& x, Site site = Site::here());
/// Returns an array of `value` with x's shape, dtype, order and device.
OPX_API Array full_like(const Array& x, const Scalar& value, Site site = Site::here());
/// Returns an uninitialised array with x's shape, dtype, order and device.
OPX_API Array empty_like(const Array& x, Site site = Site::here());
/// Returns the identity matrix of shape `[n, n]`.
OPX_API Array eye(std::int64_t n, const CreationOptions& options = {}, Site site = Site::here());

/// Returns the vector `start`, `start + step` and so on, ending before `stop`. A value that misses `stop`
/// only by rounding is left out.
///
/// The dtype comes from the options, not from the arguments, so `arange(5)` is `f32` by default. It is a
/// `DTypeError` if the dtype can't hold the values, or can't tell them apart.
OPX_API Array arange(const Scalar& start, const Scalar& stop, const Scalar& step,
                     const CreationOptions& options = {}, Site site = Site::here());
/// Returns `arange(start, stop, 1)`.
OPX_API Array arange(const Scalar& start, const Scalar& stop, const CreationOptions& options = {},
                     Site site = Site::here());
/// Returns `arange(0, stop, 1)`.
OPX_API Array arange(const Scalar& stop, const CreationOptions& options = {}, Site site = Site::here());
/// Returns a vector of `count` evenly spaced floats, including both ends. If the default dtype can't tell
/// them apart, that is a `DTypeError`. A `dtype` that you give rounds them as `astype` would.
OPX_API Array linspace(const Scalar& start, const Scalar& stop, std::int64_t count,
                       const CreationOptions& options = {}, Site site = Site::here());

namespace detail {

/// A `Site` that the shape `{}` can't be taken for.
struct Caller {
  Caller(Site where) : site(where) {}

  Site site;
};

OPX_API Array copy_values(const void* values, std::size_t count, DType dtype, const Dims& shape, Site site);
OPX_API Array copy_strings(const std::vector<std::string>& values, const Dims& shape, Site site);
OPX_API Array wrap_memory(const void* first, DType dtype, bool read_only, const Dims& shape,
                          const Dims& strides, std::shared_ptr<const void> owner, Site site);
OPX_API void check_pointee_size(const char* asked, std::size_t bytes, DType dtype, Site site);

/// Refuses a pointer to a type of another size than the dtype's. `void` and bytes may point at anything.
template <class Memory>
void check_pointee(const char* asked, DType dtype, Site site) {
  using Pointee = std::remove_cv_t<std::remove_all_extents_t<Memory>>;
  if constexpr (requires { sizeof(Pointee); }) {
    if constexpr (sizeof(Pointee) > 1 || std::is_same_v<Pointee, bool>)
      check_pointee_size(asked, sizeof(Pointee), dtype, site);
  }
}

/// Acts as `data` for any dtype, for the adapters. Don't write through it if x is read-only.
OPX_API void* host_address(const Array& x, Site site);
/// Whether the elements are in host memory, as those of a wrapped array are on any device.
OPX_API bool is_on_host(const Array& x, Site site);

}  // namespace detail

/// Returns a copy of a braced list, whose values are in row-major order. The shape `{}` gives rank 0.
template <Element T>
Array array(std::initializer_list<T> values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_values(values.begin(), values.size(), dtype_of<T>, shape, site);
}

/// Returns a copy of a vector, whose values are in row-major order.
template <Element T>
Array array(const std::vector<T>& values, const Dims& shape, Site site = Site::here()) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::copy_values(bytes.data(), bytes.size(), DType::boolean, shape, site);
  } else {
    return detail::copy_values(values.data(), values.size(), dtype_of<T>, shape, site);
  }
}

/// Returns a `utf8` array of the strings in a braced list. Bytes that aren't UTF-8 are a `DTypeError`.
template <std::same_as<std::string> T>
Array array(std::initializer_list<T> values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_strings(values, shape, site);
}

/// Returns a `utf8` array of the strings in a vector.
template <std::same_as<std::string> T>
Array array(const std::vector<T>& values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_strings(values, shape, site);
}

/// Returns a copy of a braced list of numbers or strings, as an array of rank 1.
template <Readable T>
Array array(std::initializer_list<T> values, detail::Caller caller = Site::here()) {
  return array<T>(values, Dims{values.size()}, caller.site);
}

/// Returns a copy of a vector of numbers or strings, as an array of rank 1.
template <Readable T>
Array array(const std::vector<T>& values, detail::Caller caller = Site::here()) {
  return array<T>(values, Dims{values.size()}, caller.site);
}

/// Returns an array over your own host memory, with no copy.
///
/// - `first` points at element 0. `Memory` is `void`, a byte, or a type of the dtype's size. A const pointer
///   gives a read-only array.
/// - `strides` count elements. Empty strides mean C order.
/// - `owner` is kept alive as long as the array or any view of it is. Without one, the memory must outlive
///   them.
///
/// The array can be an operand beside arrays of any device. An op on wrapped arrays alone runs on the default
/// device. A GPU copies the memory for each op.
template <class Memory>
Array wrap(Memory* first, DType dtype, const Dims& shape, const Dims& strides = {},
           std::shared_ptr<const void> owner = {}, Site site = Site::here()) {
  detail::check_pointee<Memory>("wrap", dtype, site);
  return detail::wrap_memory(first, dtype, std::is_const_v<Memory>, shape, strides, std::move(owner), site);
}

/// Wraps memory whose dtype is that of `T`.
template <class T>
requires Element<std::remove_const_t<T>> Array wrap(T* first, const Dims& shape, const Dims& strides = {},
                                                    std::shared_ptr<const void> owner = {},
                                                    Site site = Site::here()) {
  return wrap(first, dtype_of<std::remove_const_t<T>>, shape, strides, std::move(owner), site);
}

/// Wraps memory in C order, and keeps `owner` alive.
template <class Memory, class Owner>
Array wrap(Memory* first, DType dtype, const Dims& shape, std::shared_ptr<Owner> owner,
           Site site = Site::here()) {
  return wrap(first, dtype, shape, Dims{}, std::move(owner), site);
}

/// Wraps memory in C order whose dtype is that of `T`, and keeps `owner` alive.
template <class T, class Owner>
Array wrap(T* first, const Dims& shape, std::shared_ptr<Owner> owner, Site site = Site::here()) {
  return wrap(first, shape, Dims{}, std::move(owner), site);
}

}  // namespace opx
