#pragma once

#include <cstdint>
#include <optional>

#include "opx/array.hpp"

namespace opx {

/// A triangle of a matrix, by its indices: the layout doesn't matter.
enum class Uplo : std::uint8_t { lower, upper };
enum class Side : std::uint8_t { left, right };

/// BLAS, in `f32`, `f64`, `c64` and `c128` unless a routine says otherwise. Layouts come from the strides: C
/// and F order, padded or not, need no copy.
///
/// A routine writes only `out`, or a new array if there is none; to update an operand in place as BLAS does,
/// pass it as `out` too. `out` may overlap an input. With `beta = 0` it isn't read; any other `beta` needs an
/// `out`.
///
/// `gemm`, `trsm`, `trsv` and the factorisations and solves take a batch of matrices, `[..., m, n]`. The
/// leading axes of the operands broadcast, and each result has them too.
namespace linalg {

using opx::Side;
using opx::Uplo;

// In level 1, only `dot` and `dotc` require arrays of one axis.

struct VectorOptions {
  Array out{};
  OPX_FIELDS(out)
};

struct AxpyOptions {
  Scalar alpha = 1;
  Array out{};
  OPX_FIELDS(alpha, out)
};

using ScalOptions = AxpyOptions;

struct RotOptions {
  /// The cosine and the sine, which are real.
  Scalar c = 1;
  Scalar s = 0;
  Array out_x{};
  Array out_y{};
  OPX_FIELDS(c, s, out_x, out_y)
};

struct Rotated {
  Array x;
  Array y;
};

/// The sum of `x * y` for two vectors of `[n]`, as an array of rank 0. Nothing is conjugated.
OPX_API Array dot(const Array& x, const Array& y, const VectorOptions& options = {},
                  Site site = Site::here());
/// The sum of `conj(x) * y`. Complex only.
OPX_API Array dotc(const Array& x, const Array& y, const VectorOptions& options = {},
                   Site site = Site::here());

/// The Euclidean norm, as a real array of rank 0. It neither overflows nor vanishes where the norm fits.
OPX_API Array nrm2(const Array& x, const VectorOptions& options = {}, Site site = Site::here());
/// The sum of magnitudes. Here and in `iamax` and `iamin`, that of a complex number is |re| + |im|, as in
/// BLAS.
OPX_API Array asum(const Array& x, const VectorOptions& options = {}, Site site = Site::here());

/// The row-major position, from 0, of the first NaN, else of the first largest magnitude. Takes `f16` too.
OPX_API std::int64_t iamax(const Array& x, Site site = Site::here());
/// Acts as `iamax` for the smallest magnitude.
OPX_API std::int64_t iamin(const Array& x, Site site = Site::here());

/// `alpha * x + y`, for arrays of one shape.
OPX_API Array axpy(const Array& x, const Array& y, const AxpyOptions& options = {}, Site site = Site::here());
/// `alpha * x`.
OPX_API Array scal(const Array& x, const ScalOptions& options = {}, Site site = Site::here());
/// `c * x + s * y` and `c * y - s * x`, for arrays of one shape.
OPX_API Rotated rot(const Array& x, const Array& y, const RotOptions& options = {}, Site site = Site::here());
/// Exchanges the elements of two arrays of one shape. Having no result, it is the one routine that writes its
/// operands.
OPX_API void swap(const Array& x, const Array& y, Site site = Site::here());

// In levels 2 and 3, `op(a)` is `a`, transposed if `trans` and conjugated if `conjugate`.

struct GemvOptions {
  bool trans = false;
  bool conjugate = false;
  Scalar alpha = 1;
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(trans, conjugate, alpha, beta, out)
};

struct SymvOptions {
  Uplo uplo = Uplo::lower;
  Scalar alpha = 1;
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(uplo, alpha, beta, out)
};

struct TrsvOptions {
  Uplo uplo = Uplo::lower;
  bool trans = false;
  bool conjugate = false;
  bool unit_diagonal = false;
  Array out{};
  OPX_FIELDS(uplo, trans, conjugate, unit_diagonal, out)
};

using GerOptions = AxpyOptions;

struct GemmOptions {
  Scalar alpha = 1;
  Scalar beta = 0;
  Array out{};
  bool conjugate_a = false;
  bool conjugate_b = false;
  OPX_FIELDS(alpha, beta, out, conjugate_a, conjugate_b)
};

struct SymmOptions {
  Side side = Side::left;
  Uplo uplo = Uplo::lower;
  Scalar alpha = 1;
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(side, uplo, alpha, beta, out)
};

struct SyrkOptions {
  Uplo uplo = Uplo::lower;
  bool trans = false;
  Scalar alpha = 1;
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(uplo, trans, alpha, beta, out)
};

struct TrsmOptions {
  Side side = Side::left;
  Uplo uplo = Uplo::lower;
  bool trans = false;
  bool unit_diagonal = false;
  Scalar alpha = 1;
  Array out{};
  bool conjugate = false;
  OPX_FIELDS(side, uplo, trans, unit_diagonal, alpha, out, conjugate)
};

using TrmmOptions = TrsmOptions;

/// `alpha * op(a) * x + beta * out`, for a vector `x`.
OPX_API Array gemv(const Array& a, const Array& x, const GemvOptions& options = {}, Site site = Site::here());
/// `alpha * a * x + beta * out`, for the symmetric `a` whose `uplo` triangle is given.
OPX_API Array symv(const Array& a, const Array& x, const SymvOptions& options = {}, Site site = Site::here());
/// Solves `op(a) * x = b` for a vector `b`. Only the `uplo` triangle of `a` is read. If `a` is a batch, `b`
/// may be one too, `[..., n]`.
OPX_API Array trsv(const Array& a, const Array& b, const TrsvOptions& options = {}, Site site = Site::here());

/// `alpha * x * y^T + a`, for `x` of `[m]`, `y` of `[n]` and `a` of `[m, n]`. Real only.
OPX_API Array ger(const Array& x, const Array& y, const Array& a, const GerOptions& options = {},
                  Site site = Site::here());
/// Acts as `ger` for complex arrays, and conjugates nothing.
OPX_API Array geru(const Array& x, const Array& y, const Array& a, const GerOptions& options = {},
                   Site site = Site::here());
/// `alpha * x * y^H + a`. Complex only.
OPX_API Array gerc(const Array& x, const Array& y, const Array& a, const GerOptions& options = {},
                   Site site = Site::here());

/// `alpha * a * b + beta * out`, for `a` of `[..., m, k]` and `b` of `[..., k, n]`, whose leading axes
/// broadcast. Takes `f16` and `bf16` too, and adds those up in `f32`.
OPX_API Array gemm(const Array& a, const Array& b, const GemmOptions& options = {}, Site site = Site::here());

/// `alpha * a * b + beta * out`, or `b * a` on the right, for the symmetric `a` whose `uplo` triangle is
/// given. `b` is `[m, n]`, or one vector.
OPX_API Array symm(const Array& a, const Array& b, const SymmOptions& options = {}, Site site = Site::here());

/// `alpha * a * a^T + beta * out` for `a` of `[n, k]`; with `trans`, `a^T * a` for `a` of `[k, n]`. Without
/// `out` it gives the whole symmetric `[n, n]`; with it, only the `uplo` triangle is read and written.
OPX_API Array syrk(const Array& a, const SyrkOptions& options = {}, Site site = Site::here());
/// Acts as `syrk`, for `a * b^T + b * a^T`, or `a^T * b + b^T * a` with `trans`.
OPX_API Array syr2k(const Array& a, const Array& b, const SyrkOptions& options = {},
                    Site site = Site::here());
/// Acts as `syrk`, for `a * a^H`, or `a^H * a` with `trans`. Complex only, with real `alpha` and `beta`.
OPX_API Array herk(const Array& a, const SyrkOptions& options = {}, Site site = Site::here());

/// `alpha * op(a) * b`, or `alpha * b * op(a)` on the right. Only the `uplo` triangle of `a` is read. `b` is
/// `[m, n]`, or one vector.
OPX_API Array trmm(const Array& a, const Array& b, const TrmmOptions& options = {}, Site site = Site::here());
/// Solves `op(a) * x = alpha * b`, or `x * op(a) = alpha * b` on the right, with the operands of `trmm` or
/// batches of them. `b` is a vector only if its rank is 1.
OPX_API Array trsm(const Array& a, const Array& b, const TrsmOptions& options = {}, Site site = Site::here());

// These two products are NumPy's.

struct CrossOptions {
  std::int64_t axis = -1;
  Array out{};
  OPX_FIELDS(axis, out)
};

struct TensordotOptions {
  /// How many of `a`'s last axes are summed with as many of `b`'s first.
  std::int64_t axes = 2;
  /// If these are given, they name the axes to sum, pair by pair, and `axes` isn't used.
  Axes a_axes{};
  Axes b_axes{};
  OPX_FIELDS(axes, a_axes, b_axes)
};

/// The cross products of the vectors of 3 elements along `axis`. The other axes broadcast. Real floats only.
OPX_API Array cross(const Array& x, const Array& y, const CrossOptions& options = {},
                    Site site = Site::here());
/// Sums `a * b` over pairs of axes. The result has the other axes of `a`, and then those of `b`. It takes the
/// dtypes of `gemm`.
OPX_API Array tensordot(const Array& a, const Array& b, const TensordotOptions& options = {},
                        Site site = Site::here());

// The rest of LAPACK is in opx/lapack.hpp.

struct PotrfOptions {
  Uplo uplo = Uplo::lower;
  Array out{};
  /// The least ratio of a pivot to its diagonal element. The default is about ten machine epsilons, below
  /// which a pivot may be a rounding error. 0 turns the test off.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(uplo, out, rcond)
};

/// The Cholesky factor of `a`, `[..., n, n]`, from its `uplo` triangle, with zeros in the other.
/// A matrix that isn't positive definite is a `LinalgError`.
OPX_API Array potrf(const Array& a, const PotrfOptions& options = {}, Site site = Site::here());

}  // namespace linalg
}  // namespace opx
