#pragma once

/// @file
/// BLAS, the Cholesky factorisation `potrf`, and NumPy's `cross` and `tensordot`. The rest of LAPACK is in
/// `opx/lapack.hpp`, and follows the rules below too.
///
/// The routines take `f32`, `f64`, `c64` and `c128`, unless a comment says otherwise. BLAS counts in 32 bits,
/// so the extents of a matrix, of a vector that is used with one, and of the vectors of `dot` must be below
/// 2^31. Several results come as a struct, and from `execute` as several arrays in the same order.
///
/// **Options that many routines share.**
///
/// - `out` receives the result, and may overlap any operand. Without it, the result is a new array. To update
///   an operand in place, as BLAS does, pass it as `out` too.
/// - `alpha` scales the product. With `alpha = 0`, what it multiplies isn't read, except in `scal`.
/// - `beta` scales what `out` held before. With `beta = 0`, `out` isn't read. Any other `beta` needs an
///   `out`.
/// - `uplo` names the triangle that is read of a symmetric or triangular matrix.
/// - `trans` transposes `a`, and `conjugate` conjugates it. The comments write `op(a)` for the matrix after
///   those steps. Both together give the conjugate transpose, `a^H`.
///
/// **Batches.** `gemm`, `trsv`, `trsm`, `potrf` and the routines of `opx/lapack.hpp` take a batch of
/// matrices, `[..., m, n]`. Each matrix is called an item. The leading axes of the operands broadcast, and
/// every result has them too.
///
/// - A right-hand side `b` is a vector only if its rank is 1, as in NumPy 2. Pass a batch of vectors as
///   `[..., n, 1]`.
/// - A `LinalgError` names the first item that fails, in its message and in `item()`, and its `info()` is
///   that item's. A batch that fails in place leaves its operand as it was.
/// - A panic's index is a position in the whole result.
/// - The checks, copies and allocations are made once for the batch, and a GPU isn't waited for between
///   items. Unless it is small, a matrix that all items share is factorised only once.
/// - The CPU calls BLAS or LAPACK for each item, unless the matrices are small or shaped like the heads of an
///   attention. A GPU takes a batch of `gemm` in one call, and likewise one of `potrf`, square `getrf` or
///   `trsm` up to 256 by 256.
/// - An item that is ill conditioned, or near the ends of the dtype's range, is worked on alone. It then
///   costs more than a call of its own.
///
/// **Small matrices.** On the CPU, opx's own kernels take the calls below in `f32` and `f64`, alone or in
/// batches. They read any layout in place, and share a large batch among threads.
///
/// - `gemm`, `gemv` and `syrk` with extents of up to 48, if `alpha` isn't 0 and its magnitude is at most 4.
///   With AVX2 or AVX-512 and `beta = 0`, they also take a single product with any number of rows or an inner
///   extent of up to 384, and a `gemv` of almost any size. Those need contiguous rows or columns, and some
///   layouts are left to BLAS.
/// - `potrf`, `potrs`, `trsv`, `trsm`, `solve`, `inverse` and `det` up to 32 by 32, with up to 32 right-hand
///   sides. Batches of 8 or more items from 2 by 2 to 4 by 4 have faster kernels still, so an item's last
///   bits may differ from those that it has alone.
/// - The same routines, except `potrf`, up to 128 by 128, with up to 128 right-hand sides. If the items share
///   their matrix, the limit stays at 32, or is 12 for a `solve` of more than 8 items.
///
/// These kernels leave a matrix to BLAS and LAPACK if it holds a NaN or Inf, is nearly singular, or makes a
/// step overflow or underflow. Such a call takes several times as long, but errors and panics are the same at
/// every size.
///
/// **Overflow and underflow.** A result that fits the dtype is right however the operands are scaled. On the
/// CPU, the matrix products and triangular solves compute again any element that left the range on the way,
/// as when `a * b` overflows and `alpha * a * b` doesn't. For that, a routine that overwrites an operand may
/// keep a copy of it. `potrf` scales its matrix where it must. On a GPU, all these have the range that cuBLAS
/// and cuSOLVER give them.
///
/// **Copies.** A matrix in C or F order, padded or not, goes to BLAS with no copy, and so does a vector with
/// a positive stride. The following are copied first, and the profile's `copied_bytes` shows it:
///
/// - any other layout, and a batch whose leading axes run backwards;
/// - an `out` that overlaps what is read while it is written, or that overlaps an operand of a batch;
/// - a conjugated operand whose `op(a)` lies in the result's order, since BLAS conjugates only as it
///   transposes;
/// - the `x` of `symv` and the `b` of `symm`, in another order or spacing than the result;
/// - the `b` of `syr2k` in another order than `a`, and the `a` of `herk` in another order than the result.
///
/// Small matrices are copied only in a batch of systems that is solved in place, or in a `gemm` with several
/// batch axes.
///
/// **The profile** gives each call its full BLAS name, such as `dgemm`, whichever kernel ran. The letter is
/// `h` for `f16` and `b` for `bf16`, and a batched `gemm` ends in `_batch`. A batch counts as one call, with
/// the sizes of one item, the number of `items`, and the flops of all.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"

namespace opx {

/// A triangle of a matrix, with its diagonal. It is defined by the indices, whatever the layout.
enum class Uplo : std::uint8_t { lower, upper };

/// The side of a product on which the square matrix `a` stands: `a * b` for `left`, and `b * a` for `right`.
enum class Side : std::uint8_t { left, right };

namespace linalg {

using opx::Side;
using opx::Uplo;

/// The options of the routines that take only an `out`.
struct VectorOptions {
  Array out{};
  OPX_FIELDS(out)
};

/// The options of `axpy`.
struct AxpyOptions {
  Scalar alpha = 1;
  Array out{};
  OPX_FIELDS(alpha, out)
};

/// The options of `scal`.
using ScalOptions = AxpyOptions;

/// The options of `rot`.
struct RotOptions {
  /// The cosine of the angle, which must be real.
  Scalar c = 1;
  /// The sine of the angle, which must be real.
  Scalar s = 0;
  /// Receives the rotated `x`.
  Array out_x{};
  /// Receives the rotated `y`.
  Array out_y{};
  OPX_FIELDS(c, s, out_x, out_y)
};

/// The results of `rot`.
struct Rotated {
  /// `c * x + s * y`.
  Array x;
  /// `c * y - s * x`.
  Array y;
};

/// Returns the sum of `x * y` for two vectors of `[n]`, as an array of rank 0. Nothing is conjugated.
///
/// The error of a real sum grows as log n. A complex sum is BLAS's own. `opx::dot` is the op that broadcasts
/// and takes `axes`.
OPX_API Array dot(const Array& x, const Array& y, const VectorOptions& options = {},
                  Site site = Site::here());

/// Returns the sum of `conj(x) * y` for two complex vectors of `[n]`, as an array of rank 0. The sum is
/// BLAS's own.
OPX_API Array dotc(const Array& x, const Array& y, const VectorOptions& options = {},
                   Site site = Site::here());

/// Returns the Euclidean norm of an array of any shape, as a real array of rank 0. It neither overflows nor
/// underflows if the norm fits the dtype, and the error of its sum grows as log n.
OPX_API Array nrm2(const Array& x, const VectorOptions& options = {}, Site site = Site::here());

/// Returns the sum of the magnitudes in an array of any shape, as a real array of rank 0. As in BLAS, a
/// complex number's magnitude is `|re| + |im|`.
///
/// The error of the sum grows as log n. `opx::asum` is the op that takes `axes`.
OPX_API Array asum(const Array& x, const VectorOptions& options = {}, Site site = Site::here());

/// Returns the position of the first NaN or, if there is none, of the first largest magnitude. Positions
/// count from 0 in row-major order, and magnitudes are those of `asum`.
///
/// `x` may have any shape, but must not be empty. It may also be `f16`.
OPX_API std::int64_t iamax(const Array& x, Site site = Site::here());

/// Acts as `iamax`, for the smallest magnitude.
OPX_API std::int64_t iamin(const Array& x, Site site = Site::here());

/// Returns `alpha * x + y`, for two arrays of one shape, which may have any rank. `opx::axpy` is the op that
/// broadcasts.
OPX_API Array axpy(const Array& x, const Array& y, const AxpyOptions& options = {}, Site site = Site::here());

/// Returns `alpha * x`, for an array of any shape. A NaN stays a NaN even if `alpha` is 0.
OPX_API Array scal(const Array& x, const ScalOptions& options = {}, Site site = Site::here());

/// Applies a plane rotation to two arrays of one shape, which may have any rank.
///
/// It makes three passes where BLAS makes one. In place on the CPU, it works in pieces that stay in the
/// cache.
OPX_API Rotated rot(const Array& x, const Array& y, const RotOptions& options = {}, Site site = Site::here());

/// Exchanges the elements of two arrays of one shape, which may have any rank. It is the only routine that
/// writes its operands. It makes three passes, as `rot` does.
OPX_API void swap(const Array& x, const Array& y, Site site = Site::here());

/// The options of `gemv`.
struct GemvOptions {
  /// Makes `op(a)` the transpose of `a`.
  bool trans = false;
  /// Conjugates the elements of `op(a)`.
  bool conjugate = false;
  Scalar alpha = 1;
  /// The factor of what `out` held before.
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(trans, conjugate, alpha, beta, out)
};

/// The options of `symv`.
struct SymvOptions {
  /// The triangle of `a` that is read.
  Uplo uplo = Uplo::lower;
  Scalar alpha = 1;
  /// The factor of what `out` held before.
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(uplo, alpha, beta, out)
};

/// The options of `trsv`.
struct TrsvOptions {
  /// The triangle of `a` that is read.
  Uplo uplo = Uplo::lower;
  /// Makes `op(a)` the transpose of `a`.
  bool trans = false;
  /// Conjugates the elements of `op(a)`.
  bool conjugate = false;
  /// Takes the diagonal of `a` to be all ones.
  bool unit_diagonal = false;
  Array out{};
  OPX_FIELDS(uplo, trans, conjugate, unit_diagonal, out)
};

/// The options of `ger`, `geru` and `gerc`.
using GerOptions = AxpyOptions;

/// The options of `gemm`.
struct GemmOptions {
  Scalar alpha = 1;
  /// The factor of what `out` held before.
  Scalar beta = 0;
  Array out{};
  /// Conjugates the elements of `a`, and doesn't transpose it.
  bool conjugate_a = false;
  /// Does the same for `b`.
  bool conjugate_b = false;
  OPX_FIELDS(alpha, beta, out, conjugate_a, conjugate_b)
};

/// The options of `symm`.
struct SymmOptions {
  /// The side of the product on which `a` stands.
  Side side = Side::left;
  /// The triangle of `a` that is read.
  Uplo uplo = Uplo::lower;
  Scalar alpha = 1;
  /// The factor of what `out` held before.
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(side, uplo, alpha, beta, out)
};

/// The options of `syrk`, `syr2k` and `herk`.
struct SyrkOptions {
  /// The triangle of `out` that is read and written.
  Uplo uplo = Uplo::lower;
  /// Puts the transposed factor first, as in `a^T * a`.
  bool trans = false;
  Scalar alpha = 1;
  /// The factor of what `out` held before.
  Scalar beta = 0;
  Array out{};
  OPX_FIELDS(uplo, trans, alpha, beta, out)
};

/// The options of `trsm`.
struct TrsmOptions {
  /// The side of the product on which `a` stands.
  Side side = Side::left;
  /// The triangle of `a` that is read.
  Uplo uplo = Uplo::lower;
  /// Makes `op(a)` the transpose of `a`.
  bool trans = false;
  /// Takes the diagonal of `a` to be all ones.
  bool unit_diagonal = false;
  Scalar alpha = 1;
  Array out{};
  /// Conjugates the elements of `op(a)`.
  bool conjugate = false;
  OPX_FIELDS(side, uplo, trans, unit_diagonal, alpha, out, conjugate)
};

/// The options of `trmm`.
using TrmmOptions = TrsmOptions;

/// Multiplies a matrix by a vector: `alpha * op(a) * x + beta * out`.
///
/// `op(a)` is `[m, n]`, `x` is `[n]`, and the result is `[m]`. It also takes `f16` and `bf16`, as `gemm`
/// does.
OPX_API Array gemv(const Array& a, const Array& x, const GemvOptions& options = {}, Site site = Site::here());

/// Multiplies a symmetric matrix by a vector: `alpha * a * x + beta * out`.
///
/// `a` is `[n, n]`, and only its `uplo` triangle is read. `x` and the result are `[n]`.
OPX_API Array symv(const Array& a, const Array& x, const SymvOptions& options = {}, Site site = Site::here());

/// Solves `op(a) * x = b` for the vector `x`, where `a` is triangular.
///
/// `a` is `[n, n]`, and only its `uplo` triangle is read. `b` and the result are `[n]`. If `a` is a batch,
/// `b` may be a batch of vectors, `[..., n]`. A zero on the diagonal is treated as in `trsm`.
OPX_API Array trsv(const Array& a, const Array& b, const TrsvOptions& options = {}, Site site = Site::here());

/// Adds an outer product to a real matrix: `alpha * x * y^T + a`.
///
/// `x` is `[m]`, `y` is `[n]`, and `a` and the result are `[m, n]`.
OPX_API Array ger(const Array& x, const Array& y, const Array& a, const GerOptions& options = {},
                  Site site = Site::here());

/// Acts as `ger` for complex arrays, and conjugates nothing.
OPX_API Array geru(const Array& x, const Array& y, const Array& a, const GerOptions& options = {},
                   Site site = Site::here());

/// Acts as `ger` for complex arrays, and conjugates `y`: `alpha * x * y^H + a`.
OPX_API Array gerc(const Array& x, const Array& y, const Array& a, const GerOptions& options = {},
                   Site site = Site::here());

/// Multiplies two matrices, or batches of them: `alpha * a * b + beta * out`.
///
/// `a` is `[..., m, k]`, `b` is `[..., k, n]`, and the result is `[..., m, n]`. Neither may be a vector: use
/// `gemv` for that. To transpose an operand, pass its `transpose()`, or its `swapaxes(-2, -1)` if it is a
/// batch.
///
/// It also takes `f16` and `bf16`, which it adds up in `f32` and rounds once. The CPU widens such operands
/// piece by piece.
OPX_API Array gemm(const Array& a, const Array& b, const GemmOptions& options = {}, Site site = Site::here());

/// Multiplies by a symmetric matrix: `alpha * a * b + beta * out`, or with `b * a` for `Side::right`.
///
/// `b` and the result are `[m, n]`, or one vector. `a` is `[m, m]` on the left and `[n, n]` on the right, and
/// only its `uplo` triangle is read.
OPX_API Array symm(const Array& a, const Array& b, const SymmOptions& options = {}, Site site = Site::here());

/// Multiplies a matrix by its own transpose: `alpha * a * a^T + beta * out`, or with `a^T * a` for `trans`.
///
/// `a` is `[n, k]`, or `[k, n]` for `trans`, and the result is `[n, n]`. A new result is the whole symmetric
/// matrix. Of an `out`, only the `uplo` triangle is read and written, as in BLAS.
OPX_API Array syrk(const Array& a, const SyrkOptions& options = {}, Site site = Site::here());

/// Acts as `syrk` with the product `a * b^T + b * a^T`, or `a^T * b + b^T * a` for `trans`. `b` has the shape
/// of `a`.
OPX_API Array syr2k(const Array& a, const Array& b, const SyrkOptions& options = {},
                    Site site = Site::here());

/// Acts as `syrk` with the product `a * a^H`, or `a^H * a` for `trans`. `a` must be complex, and `alpha` and
/// `beta` real.
OPX_API Array herk(const Array& a, const SyrkOptions& options = {}, Site site = Site::here());

/// Multiplies by a triangular matrix: `alpha * op(a) * b`, or `alpha * b * op(a)` for `Side::right`.
///
/// `b` and the result are `[m, n]`, or one vector. `a` is `[m, m]` on the left and `[n, n]` on the right, and
/// only its `uplo` triangle is read.
OPX_API Array trmm(const Array& a, const Array& b, const TrmmOptions& options = {}, Site site = Site::here());

/// Solves `op(a) * x = alpha * b` for `x`, or `x * op(a) = alpha * b` for `Side::right`, where `a` is
/// triangular.
///
/// The operands and the result have the shapes of `trmm`'s, or are batches of them. As in BLAS, a zero on the
/// diagonal is no error: the routine divides by it, and a panic mode catches the Inf or NaN.
OPX_API Array trsm(const Array& a, const Array& b, const TrsmOptions& options = {}, Site site = Site::here());

/// The options of `cross`.
struct CrossOptions {
  /// The axis along which the vectors lie.
  std::int64_t axis = -1;
  Array out{};
  OPX_FIELDS(axis, out)
};

/// The options of `tensordot`.
struct TensordotOptions {
  /// The number of axes to sum over. They are the last ones of `a` and the first ones of `b`.
  std::int64_t axes = 2;
  /// The axes of `a` to sum over. If these are given, `axes` isn't used.
  Axes a_axes{};
  /// The axes of `b` that are paired with `a_axes`, in the same order.
  Axes b_axes{};
  OPX_FIELDS(axes, a_axes, b_axes)
};

/// Returns the cross products of the vectors along `axis`, which must have 3 elements. The other axes
/// broadcast. It takes `f16`, `bf16`, `f32` and `f64`.
OPX_API Array cross(const Array& x, const Array& y, const CrossOptions& options = {},
                    Site site = Site::here());

/// Sums `a * b` over pairs of axes, whose extents must be equal. The result has the other axes of `a`, and
/// then those of `b`. It takes the dtypes of `gemm`.
OPX_API Array tensordot(const Array& a, const Array& b, const TensordotOptions& options = {},
                        Site site = Site::here());

/// The options of `potrf`.
struct PotrfOptions {
  /// The triangle of `a` that is read, and that holds the factor in the result.
  Uplo uplo = Uplo::lower;
  Array out{};
  /// The least ratio of a pivot to its diagonal element, from 0 to 1. A smaller pivot may be a rounding
  /// error, and is refused. For pivot i, counted from 0, the default is `8 + sqrt(i)` machine epsilons. 0
  /// turns the test off. A matrix can be ill conditioned and still pass, so prefer `solve` if you need no
  /// factor.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(uplo, out, rcond)
};

/// Returns the Cholesky factor of a positive definite matrix: the L of `a = L * L^H`, or for `Uplo::upper`
/// the U of `a = U^H * U`.
///
/// `a` and the result are `[..., n, n]`. The result has zeros in its other triangle. `potrs` solves with it.
/// An Inf on the diagonal may pass into the factor, where a panic mode catches it.
///
/// A pivot that is NaN, isn't positive or fails the test of `rcond` is a `LinalgError`, after which `out` is
/// unspecified. `info()` is the order of that leading minor, from 1. The message names one of three causes:
///
/// - The matrix holds a NaN or Inf. The message says where.
/// - It is singular to within rounding. The message and the error's `jitter()` give a number to add to the
///   diagonal. `potrf` has succeeded with a tenth of that number.
/// - It is indefinite: a negative eigenvalue is too large to be a rounding error.
///
/// Telling the last two apart takes a few more factorisations, and the message then gives the pivot beside
/// the size of the diagonal. In a batch, the jitter is for the item that is named, and a later one may need
/// more. A call on one matrix that fails in place has overwritten it. The CPU can then examine only the minor
/// that failed, so the jitter is an estimate.
OPX_API Array potrf(const Array& a, const PotrfOptions& options = {}, Site site = Site::here());

}  // namespace linalg
}  // namespace opx
