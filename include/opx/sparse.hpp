#pragma once

#include <cstdint>

#include "opx/array.hpp"
#include "opx/linalg.hpp"

namespace opx::linalg {

/// A vector of `length` elements: `values[i]` at `indices[i]`, and 0 everywhere else.
///
/// The two are vectors of one size. The indices have any integer dtype, lie from 0 to below `length`, and
/// don't repeat. Every routine checks that, which waits on a GPU, and throws a `ShapeError` if it isn't so.
/// They may be in any order, but unless they ascend, each call sorts them on the host.
struct SparseVector {
  Array indices{};
  Array values{};
  std::int64_t length = 0;
};

/// The elements of a vector that aren't 0, with sorted `i64` indices. It takes any dtype, as does `to_dense`.
OPX_API SparseVector to_sparse(const Array& x, Site site = Site::here());
OPX_API Array to_dense(const SparseVector& x, const VectorOptions& options = {}, Site site = Site::here());

// These take the four float dtypes. What isn't stored takes no part in the arithmetic, so it makes no NaN of
// an Inf in `y` or `alpha`.

/// The position in the full vector of the first NaN, else of the first largest magnitude.
OPX_API std::int64_t iamax(const SparseVector& x, Site site = Site::here());
/// `y` is a dense vector of x's length.
OPX_API Array dot(const SparseVector& x, const Array& y, const VectorOptions& options = {},
                  Site site = Site::here());
OPX_API Array asum(const SparseVector& x, const VectorOptions& options = {}, Site site = Site::here());
OPX_API Array nrm2(const SparseVector& x, const VectorOptions& options = {}, Site site = Site::here());

/// `alpha * x + y`, dense. With `.out = y`, it touches only the positions that x stores.
OPX_API Array axpy(const SparseVector& x, const Array& y, const AxpyOptions& options = {},
                   Site site = Site::here());
/// `alpha * x`, which shares x's indices. `out` takes its values.
OPX_API SparseVector scal(const SparseVector& x, const ScalOptions& options = {}, Site site = Site::here());

}  // namespace opx::linalg
