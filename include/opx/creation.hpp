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

/// Left out, `dtype` is `OPX_DTYPE`'s and `device` is `OPX_DEVICE`'s.
struct CreationOptions {
  std::optional<DType> dtype{};
  Order order = Order::c;
  std::optional<Device> device{};
};

/// The elements are whatever the memory held.
OPX_API Array empty(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array zeros(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array ones(const Dims& shape, const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array full(const Dims& shape, const Scalar& value, const CreationOptions& options = {},
                   Site site = Site::here());
/// With x's shape, dtype, order and device.
OPX_API Array zeros_like(const Array& x, Site site = Site::here());
OPX_API Array ones_like(const Array& x, Site site = Site::here());
/// The `[n, n]` identity.
OPX_API Array eye(std::int64_t n, const CreationOptions& options = {}, Site site = Site::here());

/// `start`, `start + step`, ... short of `stop`.
OPX_API Array arange(const Scalar& start, const Scalar& stop, const Scalar& step,
                     const CreationOptions& options = {}, Site site = Site::here());
OPX_API Array arange(const Scalar& start, const Scalar& stop, const CreationOptions& options = {},
                     Site site = Site::here());
OPX_API Array arange(const Scalar& stop, const CreationOptions& options = {}, Site site = Site::here());
/// `count` evenly spaced values, both ends among them. Float dtypes only.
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
/// For the adapters: `data`, of any dtype. It isn't to be written through if x is read-only.
OPX_API void* host_address(const Array& x, Site site);
/// Whether the elements are in the host's memory, as those of a wrapped array are on any device.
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

/// An array of `utf8`, which is read-only and always on the CPU.
template <std::same_as<std::string> T>
Array array(std::initializer_list<T> values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_strings(values, shape, site);
}

template <std::same_as<std::string> T>
Array array(const std::vector<T>& values, const Dims& shape, Site site = Site::here()) {
  return detail::copy_strings(values, shape, site);
}

/// Without a shape, a vector.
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
template <class Memory>
Array wrap(Memory* first, DType dtype, const Dims& shape, const Dims& strides = {},
           std::shared_ptr<const void> owner = {}, Site site = Site::here()) {
  return detail::wrap_memory(first, dtype, std::is_const_v<Memory>, shape, strides, std::move(owner), site);
}

template <class T>
requires Element<std::remove_const_t<T>> Array wrap(T* first, const Dims& shape, const Dims& strides = {},
                                                    std::shared_ptr<const void> owner = {},
                                                    Site site = Site::here()) {
  return wrap(first, dtype_of<std::remove_const_t<T>>, shape, strides, std::move(owner), site);
}

/// C order, with an owner.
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
