#pragma once

/// @file
/// LAPACK's solvers and factorisations, and NumPy's routines that are built on them. `opx/linalg.hpp` has
/// `potrf`, and the rules for options, batches and small matrices.
///
/// The routines take `f32`, `f64`, `c64` and `c128`. Each takes a batch, and the shapes below are those of
/// one item. k stands for min(m, n), and any extent may be 0. A right-hand side `b` is a vector only if its
/// rank is 1.
///
/// **Failures.** A failure is a `LinalgError`, after which `out` is unspecified. Nothing is printed. In a
/// batch, `item()` says which matrix failed. `info()` tells the causes apart:
///
/// - A NaN or Inf in what the routine reads gives minus the operand's position: -1 for the first. It is found
///   before LAPACK runs.
/// - A singular square matrix in `getrf`, `getrs`, `potrs`, `solve` or `inverse` gives the position, from 1,
///   of the first pivot that is 0. In `getrf`, that includes a pivot that fails the test of `rcond`.
/// - A numerically singular matrix in `solve` or `inverse` gives n + 1.
/// - An overflow gives n + 1 if it is in the LU factors of `getrf`, `solve` or `inverse`, or in the
///   orthonormal vectors of `geqrf`, `gesvd`, `syev` or `heev`.
/// - An iteration that doesn't converge in `gesvd`, `syev` or `heev` gives LAPACK's own status.
///
/// Any other result that overflows is an Inf, which a panic mode catches.
///
/// **Overflow and underflow.** A result that fits the dtype is right however the operands are scaled. Near
/// the ends of the range, the routines scale by powers of two, or compute in `long double` on the host. There
/// are two exceptions. On a GPU, `gesvd`, `syev` and `heev` have the range that cuSOLVER gives them. `getrf`
/// in place can't start again, and so refuses a subnormal pivot among ordinary columns.
///
/// **Size.** LAPACK counts its scratch space in 32 bits. So the routines that find singular values or
/// eigenvalues take a k of up to 32,000, and a longer side of up to 2^30.
///
/// **Copies.** Besides the cases in `opx/linalg.hpp`, the profile's `copied_bytes` counts:
///
/// - a matrix in C order for `getrf`, `solve`, `inverse`, `det`, `slogdet`, `matrix_power`, `geqrf`, `syev`
///   and `heev`;
/// - a matrix whose longer side isn't the contiguous one for `gesvd`;
/// - the orthonormal vectors of a batch.
///
/// **The profile** lists `solve`, `inverse` and `rcond` as `gesv`, `det` and `slogdet` as `getrf`, and
/// whatever needs singular values as `gesvd`.
///
/// **On a GPU,** each routine waits for its status. `potrf`, `getrf`, `geqrf` and the solvers also exchange a
/// few vectors with the host.

#include <cstdint>
#include <optional>
#include <string>

#include "opx/array.hpp"
#include "opx/linalg.hpp"

namespace opx::linalg {

/// The options of `potrs`.
struct PotrsOptions {
  /// The `uplo` that `potrf` was given.
  Uplo uplo = Uplo::lower;
  Array out{};
  OPX_FIELDS(uplo, out)
};

/// The options of `solve` and `inverse`.
struct SolveOptions {
  Array out{};
  /// The least reciprocal condition number to accept, from 0 to 1. The default is the machine epsilon, below
  /// which no digit of a solution can be trusted: 1.2e-7 for `f32` and `c64`, and 2.2e-16 for `f64` and
  /// `c128`. With 0, only a pivot of exactly 0 is refused.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(out, rcond)
};

/// The options of `getrf`.
struct GetrfOptions {
  /// Receives `lu`.
  Array out{};
  /// For a square matrix, the least ratio of a pivot to the terms that it is computed from, from 0 to 1. A
  /// smaller pivot may be a rounding error, and is refused. For pivot i, counted from 0, the default is
  /// `8 + sqrt(i)` machine epsilons. 0 turns the test off, as inverse iteration needs. A matrix can be ill
  /// conditioned and still pass, so prefer `solve` if you need no factors.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(out, rcond)
};

/// The options of `getrs`.
struct GetrsOptions {
  /// Solves with the transpose of the matrix that was factorised.
  bool trans = false;
  /// Solves with its conjugate.
  bool conjugate = false;
  Array out{};
  OPX_FIELDS(trans, conjugate, out)
};

/// The options of `geqrf`.
struct GeqrfOptions {
  /// Gives `q` the shape `[m, m]`, and `r` the shape `[m, n]`.
  bool full = false;
  OPX_FIELDS(full)
};

/// The options of `gesvd`.
struct GesvdOptions {
  /// Gives `u` the shape `[m, m]`, and `vt` the shape `[n, n]`.
  bool full = false;
  /// If this is false, only `s` is computed. `u` and `vt` are then null handles, and `execute` leaves
  /// them out.
  bool vectors = true;
  OPX_FIELDS(full, vectors)
};

/// The options of `syev` and `heev`.
struct SyevOptions {
  /// The triangle of `a` that is read.
  Uplo uplo = Uplo::lower;
  /// If this is false, only the values are computed. The result's `vectors` is then a null handle, and
  /// `execute` leaves it out.
  bool vectors = true;
  OPX_FIELDS(uplo, vectors)
};

/// The options of `det`, `rcond` and `matrix_power`.
struct MatrixOptions {
  Array out{};
  OPX_FIELDS(out)
};

/// The options of `lstsq`.
struct LstsqOptions {
  /// A singular value counts as 0 if it is at most `rcond` times the greatest. As in NumPy, the default is
  /// max(m, n) machine epsilons: those of `f64` in `lstsq`, and those of the matrix's dtype in `matrix_rank`.
  /// So for an `f32` matrix that is singular only up to rounding, pass `lstsq` a value such as 1e-6.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(rcond)
};

/// The options of `matrix_rank`.
using MatrixRankOptions = LstsqOptions;

/// The options of `pinv`.
struct PinvOptions {
  /// A singular value counts as 0 if it is at most `rcond` times the greatest. As in NumPy, the default is
  /// 1e-15. So for an `f32` matrix that is singular only up to rounding, pass a value such as 1e-6.
  std::optional<Scalar> rcond{};
  Array out{};
  OPX_FIELDS(rcond, out)
};

/// The options of `matrix_norm`.
struct MatrixNormOptions {
  /// The kind of norm. `"fro"` is the Frobenius norm, and `"nuc"` the sum of the singular values. `"1"`,
  /// `"inf"` and `"2"` are the greatest column sum, row sum and singular value. `"-1"`, `"-inf"` and `"-2"`
  /// are the least.
  std::string ord = "fro";
  /// Keeps the matrix's two axes in the result, with extents of 1.
  bool keep_dims = false;
  OPX_FIELDS(ord, keep_dims)
};

/// The results of `getrf`.
struct Lu {
  /// Both factors in one `[m, n]` matrix. U is on and above the diagonal. L is below it, and its own diagonal
  /// of ones isn't stored.
  Array lu;
  /// The row swaps, as `i64[k]`, counted from 0. For each i in turn, row i was swapped with row `pivots[i]`.
  Array pivots;
};

/// The results of `geqrf`.
struct Qr {
  /// A matrix of `[m, k]` with orthonormal columns.
  Array q;
  /// A matrix of `[k, n]` with zeros below the diagonal.
  Array r;
};

/// The results of `gesvd`.
struct Svd {
  /// The left singular vectors, as the orthonormal columns of `[m, k]`.
  Array u;
  /// The singular values, `[k]`, which are real and descend.
  Array s;
  /// The right singular vectors, conjugated, as the orthonormal rows of `[k, n]`.
  Array vt;
};

/// The results of `syev` and `heev`.
struct Eigensystem {
  /// The eigenvalues, `[n]`, which are real and ascend.
  Array values;
  /// The orthonormal eigenvectors, `[n, n]`. Column i belongs to `values[i]`.
  Array vectors;
};

/// The results of `slogdet`. Each is one number for each matrix.
struct LogDeterminant {
  /// The determinant's sign: 1, -1 or, for a complex matrix, a number of modulus 1. It is 0 for a singular
  /// matrix.
  Array sign;
  /// The real logarithm of the determinant's modulus. It is -Inf for a singular matrix, which the mode
  /// `inf_panic` reports.
  Array log_abs;
};

/// The results of `lstsq`. The panic modes check `x`, `residuals` and `s`, and report the first that
/// overflows.
struct LeastSquares {
  /// The solution: `[n]` if `b` is `[m]`, or `[n, r]` if `b` is `[m, r]`.
  Array x;
  /// The real sum of the squares of `b - a * x`: one number if `b` is a vector, or else `[r]`. It is exactly
  /// 0 if `rank` is m. NumPy's is empty unless `a` is tall and has full rank, but this one is always given.
  Array residuals;
  /// The number of singular values that don't count as 0, as an `i64`.
  Array rank;
  /// The singular values of `a`, `[k]`, which are real and descend.
  Array s;
};

/// Solves `a * x = b` for `x`, given the `factor` that `potrf` made of `a`.
///
/// `factor` is `[n, n]`. `b` and the result are `[n]` or `[n, r]`.
OPX_API Array potrs(const Array& factor, const Array& b, const PotrsOptions& options = {},
                    Site site = Site::here());

/// Returns the LU factors of `a`, `[m, n]`, with partial pivoting. A pivot of 0 is an error only if `a` is
/// square.
OPX_API Lu getrf(const Array& a, const GetrfOptions& options = {}, Site site = Site::here());

/// Solves `op(a) * x = b` for `x`, given what `getrf` made of a square `a`.
///
/// `lu` is `[n, n]`, and `pivots` is `[n]`. `b` and the result are `[n]` or `[n, r]`. In a batch, `pivots`
/// must have the leading axes of `lu`.
OPX_API Array getrs(const Array& lu, const Array& pivots, const Array& b, const GetrsOptions& options = {},
                    Site site = Site::here());

/// Solves `a * x = b` for `x`, by LU factors.
///
/// `a` is `[n, n]`. `b` and the result are `[n]` or `[n, r]`.
///
/// Rounding seldom leaves a singular matrix with a pivot of exactly 0. So `solve` estimates the reciprocal
/// condition number in the 1-norm, which takes up to three more solves for one vector. If that is below the
/// option `rcond`, it scales the rows and columns and tries again, so that `diag(1, 1e-20)` is solved. If it
/// is still below, the matrix is numerically singular, and a `LinalgError` gives the estimate. `lstsq` and
/// `pinv` take such a matrix.
OPX_API Array solve(const Array& a, const Array& b, const SolveOptions& options = {},
                    Site site = Site::here());

/// Returns the inverse of `a`, `[n, n]`. It refuses a numerically singular matrix, as `solve` does.
///
/// It uses LU factors. On the CPU, a batch of matrices up to 3 by 3 may use cofactors instead.
OPX_API Array inverse(const Array& a, const SolveOptions& options = {}, Site site = Site::here());

/// Factorises `a`, `[m, n]`, as `q * r`.
OPX_API Qr geqrf(const Array& a, const GeqrfOptions& options = {}, Site site = Site::here());

/// Returns the singular value decomposition of `a`, `[m, n]`, as `u * diag(s) * vt`.
///
/// The CPU finds the vectors by LAPACK's `gesdd`, and tries again by its `gesvd` if that doesn't converge.
OPX_API Svd gesvd(const Array& a, const GesvdOptions& options = {}, Site site = Site::here());

/// Returns the eigenvalues and eigenvectors of a real symmetric `a`, `[n, n]`.
OPX_API Eigensystem syev(const Array& a, const SyevOptions& options = {}, Site site = Site::here());

/// Returns the eigenvalues and eigenvectors of a complex Hermitian `a`, `[n, n]`.
OPX_API Eigensystem heev(const Array& a, const SyevOptions& options = {}, Site site = Site::here());

/// Returns the determinant of `a`, `[n, n]`, as one number for each matrix.
///
/// A singular matrix is no error, and a pivot of 0 gives 0. Rounding may leave a tiny pivot instead, so test
/// `rcond` or `matrix_rank` rather than `det == 0`.
///
/// It uses LU factors. On the CPU, a batch of matrices up to 4 by 4 uses cofactors, unless LU factors are
/// more accurate.
OPX_API Array det(const Array& a, const MatrixOptions& options = {}, Site site = Site::here());

/// Returns the determinant of `a`, `[n, n]`, as `sign * exp(log_abs)`. Use it where `det` would overflow or
/// underflow. A singular matrix is no error.
OPX_API LogDeterminant slogdet(const Array& a, Site site = Site::here());

/// Returns the reciprocal condition number of `a`, `[n, n]`, as one real number from 0 to 1 for each matrix.
///
/// That is `1 / (norm(a) * norm(inverse(a)))` in the 1-norm, or NumPy's `1 / cond(a, 1)`. It inverts `a`, so
/// the number is no estimate. A singular matrix is no error, and a pivot of 0 gives 0.
OPX_API Array rcond(const Array& a, const MatrixOptions& options = {}, Site site = Site::here());

/// Finds the shortest `x` that minimises the Euclidean norm of `b - a * x`, for each column of `b`.
///
/// `a` is `[m, n]`, and its columns may depend on each other. `b` is `[m]` or `[m, r]`. Like NumPy's, it
/// computes in double precision whatever the dtype.
OPX_API LeastSquares lstsq(const Array& a, const Array& b, const LstsqOptions& options = {},
                           Site site = Site::here());

/// Returns the Moore-Penrose pseudo-inverse, `[n, m]`, of any `a` of `[m, n]`. It computes in double
/// precision whatever the dtype.
OPX_API Array pinv(const Array& a, const PinvOptions& options = {}, Site site = Site::here());

/// Counts the singular values of `a`, `[m, n]`, that are above `rcond` times the greatest. The result is one
/// `i64` for each matrix. It computes in double precision whatever the dtype.
OPX_API Array matrix_rank(const Array& a, const MatrixRankOptions& options = {}, Site site = Site::here());

/// Raises a square `a` to the power `n`, by repeated squaring. The result has the shape of `a`.
///
/// A negative `n` first inverts `a` as `inverse` does, and so refuses a singular matrix. If a lower power
/// leaves the dtype's range, the routine starts again on the host, slowly, with exponents that have no limit.
OPX_API Array matrix_power(const Array& a, std::int64_t n, const MatrixOptions& options = {},
                           Site site = Site::here());

/// Returns a norm of `a`, `[m, n]`, as one real number for each matrix. It is 0 for an empty matrix.
///
/// The norms that need singular values refuse a NaN or Inf. The others pass it on to the result.
OPX_API Array matrix_norm(const Array& a, const MatrixNormOptions& options = {}, Site site = Site::here());

}  // namespace opx::linalg
