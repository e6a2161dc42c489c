#pragma once

/// @file
/// Shares memory between arrays and Eigen 3.4's dense matrices.

#include <Eigen/Core>
#include <memory>
#include <type_traits>
#include <utility>

#include "opx/adapters/refusal.hpp"
#include "opx/creation.hpp"

namespace opx {

namespace detail {
template <class T>
using EigenMatrix = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic>;
using EigenStride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
template <class T>
using EigenMap = Eigen::Map<std::conditional_t<std::is_const_v<T>, const EigenMatrix<T>, EigenMatrix<T>>,
                            Eigen::Unaligned, EigenStride>;

template <class Dense>
inline constexpr bool is_eigen_const_ref = false;
template <class Plain, int options, class Stride>
inline constexpr bool is_eigen_const_ref<Eigen::Ref<const Plain, options, Stride>> = true;
}  // namespace detail

/// An `Eigen::Map` that keeps its array alive. A block of it doesn't. As with any map, assignment writes the
/// elements.
template <class T>
class EigenView : public detail::EigenMap<T> {
 public:
  EigenView(const detail::EigenMap<T>& map, Array owner)
      : detail::EigenMap<T>(map), owner_(std::move(owner)) {}
  EigenView(const EigenView&) = default;
  ~EigenView() = default;

  using detail::EigenMap<T>::operator=;
  EigenView& operator=(const EigenView& other) {
    if (this != &other) detail::EigenMap<T>::operator=(other);
    return *this;
  }

  /// Returns the array whose elements are mapped.
  [[nodiscard]] const Array& owner() const { return owner_; }

 private:
  Array owner_;
};

/// Returns a map of x, which has at most 2 axes and any strides but those of a broadcast. `T` is the array's
/// own type, and const if that is read-only. A vector becomes a column.
template <class T>
[[nodiscard]] EigenView<T> to_eigen(const Array& x, Site site = Site::here()) {
  T* const first = x.data<T>(site);
  if (x.rank() > 2) {
    detail::refuse_adapting<ShapeError>(
        "to_eigen", site, "the shape is " + to_string(x.shape()) + ". Reshape it to 2 axes at most.");
  }
  const auto along = [&](const Dims& list, int axis) {
    return axis < x.rank() ? list[static_cast<std::size_t>(axis)] : 1;
  };
  if (x.size() > 0 && ((along(x.shape(), 0) > 1 && along(x.strides(), 0) == 0) ||
                       (along(x.shape(), 1) > 1 && along(x.strides(), 1) == 0)))
    detail::refuse_adapting<ShapeError>(
        "to_eigen", site, "x is broadcast, and Eigen takes a stride of 0 for its default. Copy x.");
  const detail::EigenStride stride(along(x.strides(), 1), along(x.strides(), 0));
  return {detail::EigenMap<T>(first, along(x.shape(), 0), along(x.shape(), 1), stride), x};
}

/// Wraps a matrix, array, map, block or other expression whose elements lie in memory. A vector type gives
/// one axis. The result owns a matrix that is moved in, and borrows any other, which `owner` may keep alive.
template <class Dense>
[[nodiscard]] Array from_eigen(Dense&& dense, std::shared_ptr<const void> owner = {},
                               Site site = Site::here()) {
  using Type = std::remove_cvref_t<Dense>;
  static_assert((Type::Flags & Eigen::DirectAccessBit) != 0,
                "This expression has no elements in memory: call eval() on it.");
  static_assert(std::is_lvalue_reference_v<Dense> || !detail::is_eigen_const_ref<Type>,
                "A Ref<const> may hold the elements itself: keep it in a variable.");
  if constexpr (!std::is_lvalue_reference_v<Dense> && std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>) {
    const auto kept = std::make_shared<Type>(std::forward<Dense>(dense));
    return from_eigen(*kept, kept, site);
  } else {
    if constexpr (requires { dense.owner(); }) owner = std::make_shared<Array>(dense.owner());
    if constexpr (Type::IsVectorAtCompileTime != 0) {
      return wrap(dense.data(), {dense.size()}, {dense.innerStride()}, std::move(owner), site);
    } else {
      return wrap(dense.data(), {dense.rows(), dense.cols()}, {dense.rowStride(), dense.colStride()},
                  std::move(owner), site);
    }
  }
}

}  // namespace opx
