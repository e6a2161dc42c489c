#pragma once

#include <cstdint>

#include "opx/array.hpp"

namespace opx {

/// A triangle of a matrix, by its indices: the layout doesn't matter.
enum class Uplo : std::uint8_t { lower, upper };
enum class Side : std::uint8_t { left, right };

/// BLAS and LAPACK, in `f32` and `f64`. Layouts come from the strides: C and F order, padded or not, need no
/// copy. `out` may overlap an input. With `beta = 0` it isn't read; any other `beta` needs an `out`.
namespace linalg {

using opx::Side;
using opx::Uplo;

struct SyrkOptions {
  Uplo uplo = Uplo::lower;
  bool trans = false;
  Scalar alpha = 1;
  Scalar beta = 0;
  Array out{};
};

struct PotrfOptions {
  Uplo uplo = Uplo::lower;
  Array out{};
};

struct TrsmOptions {
  Side side = Side::left;
  Uplo uplo = Uplo::lower;
  bool trans = false;
  bool unit_diagonal = false;
  Scalar alpha = 1;
  Array out{};
};

struct GemmOptions {
  Scalar alpha = 1;
  Scalar beta = 0;
  Array out{};
};

/// The row-major position, from 0, of the first NaN, else of the first largest magnitude. Takes `f16` too.
OPX_API std::int64_t iamax(const Array& x, Site site = Site::here());

/// `alpha * a * a^T + beta * out` for `a` of `[n, k]`; with `trans`, `a^T * a` for `a` of `[k, n]`. Without
/// `out` it gives the whole symmetric `[n, n]`; with it, only the `uplo` triangle is read and written.
OPX_API Array syrk(const Array& a, const SyrkOptions& options = {}, Site site = Site::here());

/// The Cholesky factor of `a`, `[n, n]`, from its `uplo` triangle, with zeros in the other.
/// A matrix that isn't positive definite is a `LinalgError`.
OPX_API Array potrf(const Array& a, const PotrfOptions& options = {}, Site site = Site::here());

/// Solves `op(a) * x = alpha * b`, or `x * op(a) = alpha * b` on the right, where `op` transposes if `trans`.
/// Only the `uplo` triangle of `a` is read. `b` is `[m, n]`, or one vector.
OPX_API Array trsm(const Array& a, const Array& b, const TrsmOptions& options = {}, Site site = Site::here());

/// `alpha * a * b + beta * out`, for `a` of `[m, k]` and `b` of `[k, n]`.
OPX_API Array gemm(const Array& a, const Array& b, const GemmOptions& options = {}, Site site = Site::here());

}  // namespace linalg
}  // namespace opx
