#pragma once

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

/// By default, `dtype` and `device` come from `OPX_DTYPE` and `OPX_DEVICE`.
struct CreationOptions {
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
};

/// Returns an array whose elements are uninitialised.
OPX_API Array empty(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array zeros(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array ones(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array full(const Dims& shape, const Scalar& value, const CreationOptions& options = {},
                   Site site = Site::here());
/// These four return an array with x's shape, dtype, order and device.
OPX_API Array zeros_like(const Array& x, Site site = Site::here());
OPX_API Array ones_like(const Array& x, Site site = Site::here());
OPX_API Array full_like(const Array& x, const Scalar& value, Site site = Site::here());
OPX_API Array empty_like(const Array& x, Site site = Site::here());
/// The `[n, n]` identity.
OPX_API Array eye(std::int64_t n, const CreationOptions& options = {}, Site site = Site::here());

/// Returns `start`, `start + step`, ... short of `stop`. A value that misses `stop` only by rounding is left
/// out. It is a `DTypeError` if the dtype can't hold the values, or can't tell them apart.
OPX_API Array arange(const Scalar& start, const Scalar& stop, const Scalar& step,
                     const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array arange(const Scalar& start, const Scalar& stop, const CreationOptions& options = {},
                     Site site = Site::here());
OPX_API Array arange(const Scalar& stop, const CreationOptions& options = {}, Site site = Site::here());
/// Returns `count` evenly spaced floats, including both ends. Where the default dtype can't tell them apart,
/// that is a `DTypeError`; a `dtype` that is given rounds them as `astype` would.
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

/// A copy of `values`, which are in row-major order. The shape `{}` is rank 0.
template <Element T>
Array array(std::initializer_list<T> values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_values(values.begin(), values.size(), dtype_of<T>, shape, site);
}

template <Element T>
Array array(const std::vector<T>& values, const Dims& shape, Site site = Site::here()) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::copy_values(bytes.data(), bytes.size(), DType::boolean, shape, site);
  } else {
    return detail::copy_values(values.data(), values.size(), dtype_of<T>, shape, site);
  }
}

/// Makes an array of `utf8`, which is read-only and always on the CPU.
template <std::same_as<std::string> T>
Array array(std::initializer_list<T> values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_strings(values, shape, site);
}

template <std::same_as<std::string> T>
Array array(const std::vector<T>& values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_strings(values, shape, site);
}

/// Without a shape, the result is a vector.
template <Readable T>
Array array(std::initializer_list<T> values, detail::Caller caller = Site::here()) {
  return array<T>(values, Dims{values.size()}, caller.site);
}

template <Readable T>
Array array(const std::vector<T>& values, detail::Caller caller = Site::here()) {
  return array<T>(values, Dims{values.size()}, caller.site);
}

/// Borrows host memory, with no copy. `first` points at element 0, and empty `strides` mean C order. `owner`
/// stays alive as long as any view does. A const pointer gives a read-only array. The array goes
/// with operands on any device; alone, its ops run on the default device, and a GPU copies it for each.
/// `Memory` is `void`, a byte, or a type of the dtype's size.
template <class Memory>
Array wrap(Memory* first, DType dtype, const Dims& shape, const Dims& strides = {},
           std::shared_ptr<const void> owner = {}, Site site = Site::here()) {
  detail::check_pointee<Memory>("wrap", dtype, site);
  return detail::wrap_memory(first, dtype, std::is_const_v<Memory>, shape, strides, std::move(owner), site);
}

template <class T>
requires Element<std::remove_const_t<T>> Array wrap(T* first, const Dims& shape, const Dims& strides = {},
                                                    std::shared_ptr<const void> owner = {},
                                                    Site site = Site::here()) {
  return wrap(first, dtype_of<std::remove_const_t<T>>, shape, strides, std::move(owner), site);
}

/// These two wrap memory in C order, and take an owner.
template <class Memory, class Owner>
Array wrap(Memory* first, DType dtype, const Dims& shape, std::shared_ptr<Owner> owner,
           Site site = Site::here()) {
  return wrap(first, dtype, shape, Dims{}, std::move(owner), site);
}

template <class T, class Owner>
Array wrap(T* first, const Dims& shape, std::shared_ptr<Owner> owner, Site site = Site::here()) {
  return wrap(first, shape, Dims{}, std::move(owner), site);
}

}  // namespace opx
