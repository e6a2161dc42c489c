#pragma once

/// @file
/// Sparse vectors, and BLAS's vector routines for them. opx has no sparse matrices.
///
/// ```cpp
/// opx::linalg::SparseVector x{opx::array<std::int32_t>({2, 7}), opx::array<float>({3, -4}), 10};
/// opx::Array y = opx::ones({10}, {.dtype = opx::DType::f32});
/// std::cout << opx::linalg::iamax(x) << ' ' << opx::linalg::dot(x, y) << '\n';  // 7 -1.0
/// opx::linalg::axpy(x, y, {.alpha = 2, .out = y});  // Changes y[2] and y[7].
/// ```
///
/// `to_sparse` and `to_dense` take every dtype but `utf8`. The other routines take `f16`, `bf16`, `f32` and
/// `f64`. Elements that aren't stored take no part in the arithmetic, so an Inf in `y` or `alpha` makes no
/// NaN at their positions.
///
/// In reports and for `execute`, the names are `linalg.to_sparse`, `linalg.to_dense`, `linalg.sparse_dot`,
/// `linalg.sparse_axpy` and so on. `execute` takes the operands `values`, then `y` if there is one, then
/// `indices`, and the attribute `"length"`. It returns `values` and `indices` for `linalg.to_sparse`, and
/// only the values for `linalg.sparse_scal`.

#include <cstdint>

#include "opx/array.hpp"
#include "opx/linalg.hpp"

namespace opx::linalg {

/// A vector of `length` elements, which has `values[i]` at position `indices[i]` and 0 everywhere else.
///
/// An index that is out of range or repeated is a `ShapeError`. Each call checks the indices, so it is safe
/// to change them between calls. On a GPU, that check waits for the device.
struct SparseVector {
  /// A vector of positions from 0 to `length - 1`, in any integer dtype. They may be in any order, but unless
  /// they ascend, each call sorts them on the host, which is slow.
  Array indices{};
  /// A vector with an element for each index.
  Array values{};
  /// The length of the full vector.
  std::int64_t length = 0;
};

/// Returns the elements of the vector `x` that aren't 0, with ascending `i64` indices.
OPX_API SparseVector to_sparse(const Array& x, Site site = Site::here());

/// Returns the full vector, `[length]`.
OPX_API Array to_dense(const SparseVector& x, const VectorOptions& options = {}, Site site = Site::here());

/// Returns the position in the full vector of the first NaN or, if there is none, of the first largest
/// magnitude. That is 0 if all elements are 0. A `length` of 0 is a `ShapeError`.
OPX_API std::int64_t iamax(const SparseVector& x, Site site = Site::here());

/// Returns the sum of `x * y`, as an array of rank 0. `y` is a dense vector of `[length]`.
OPX_API Array dot(const SparseVector& x, const Array& y, const VectorOptions& options = {},
                  Site site = Site::here());

/// Returns the sum of the magnitudes, as an array of rank 0.
OPX_API Array asum(const SparseVector& x, const VectorOptions& options = {}, Site site = Site::here());

/// Returns the Euclidean norm, as an array of rank 0.
OPX_API Array nrm2(const SparseVector& x, const VectorOptions& options = {}, Site site = Site::here());

/// Returns `alpha * x + y`. `y` and the result are dense vectors of `[length]`.
///
/// With `.out = y`, it touches only the positions that `x` stores. A panic mode checks only those positions.
/// As in BLAS, `alpha = 0` doesn't read the values.
OPX_API Array axpy(const SparseVector& x, const Array& y, const AxpyOptions& options = {},
                   Site site = Site::here());

/// Returns `alpha * x`, which shares the indices of `x`. `out` receives its values.
OPX_API SparseVector scal(const SparseVector& x, const ScalOptions& options = {}, Site site = Site::here());

}  // namespace opx::linalg
