#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "opx/array.hpp"
#include "opx/linalg.hpp"

/// LAPACK, in `f32`, `f64`, `c64` and `c128`, by the rules of opx/linalg.hpp, which has `potrf`. A NaN or Inf
/// in what a routine reads, a singular square matrix, factors that overflow and a failure to converge are a
/// `LinalgError`. Below, k is min(m, n).
///
/// Each routine takes a batch, and the shapes below are those of one item. `b` is a vector only if its rank
/// is 1.
namespace opx::linalg {

struct PotrsOptions {
  Uplo uplo = Uplo::lower;
  Array out{};
  OPX_FIELDS(uplo, out)
};

struct SolveOptions {
  Array out{};
  /// The least reciprocal condition number to accept, once the rows and columns are scaled. The default is
  /// the dtype's machine epsilon. 0 turns the test off.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(out, rcond)
};

struct GetrfOptions {
  Array out{};
  /// For a square matrix, the least ratio of a pivot to the terms that it is computed from. The default is
  /// about ten machine epsilons. 0 turns the test off.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(out, rcond)
};

struct GetrsOptions {
  bool trans = false;
  bool conjugate = false;
  Array out{};
  OPX_FIELDS(trans, conjugate, out)
};

struct GeqrfOptions {
  /// Gives `q` all `m` columns, and `r` as many rows.
  bool full = false;
  OPX_FIELDS(full)
};

struct GesvdOptions {
  /// Makes `u` and `vt` square.
  bool full = false;
  /// If false, `u` and `vt` are null handles.
  bool vectors = true;
  OPX_FIELDS(full, vectors)
};

struct SyevOptions {
  Uplo uplo = Uplo::lower;
  /// If false, `vectors` is a null handle.
  bool vectors = true;
  OPX_FIELDS(uplo, vectors)
};

struct MatrixOptions {
  Array out{};
  OPX_FIELDS(out)
};

struct LstsqOptions {
  /// A singular value of at most `rcond` times the greatest counts as 0. The default is max(m, n) machine
  /// epsilons: those of `f64` in `lstsq`, and those of a's dtype in `matrix_rank`.
  std::optional<Scalar> rcond{};
  OPX_FIELDS(rcond)
};

using MatrixRankOptions = LstsqOptions;

struct PinvOptions {
  /// This is as in `LstsqOptions`, but the default is 1e-15.
  std::optional<Scalar> rcond{};
  Array out{};
  OPX_FIELDS(rcond, out)
};

struct MatrixNormOptions {
  /// "fro" is the Frobenius norm, and "nuc" the sum of the singular values. "1", "inf" and "2" are the
  /// greatest column sum, row sum and singular value, and "-1", "-inf" and "-2" the least.
  std::string ord = "fro";
  bool keep_dims = false;
  OPX_FIELDS(ord, keep_dims)
};

struct Lu {
  /// `[m, n]`: U, and below the diagonal L, whose own diagonal is all ones.
  Array lu;
  /// `i64[k]`, from 0: for each i in turn, row i was swapped with row `pivots[i]`.
  Array pivots;
};

struct Qr {
  /// `[m, k]`, with orthonormal columns.
  Array q;
  /// `[k, n]`, with zeros below the diagonal.
  Array r;
};

struct Svd {
  /// `[m, k]`, with orthonormal columns.
  Array u;
  /// `[k]`, real and descending.
  Array s;
  /// `[k, n]`, with orthonormal rows.
  Array vt;
};

struct Eigensystem {
  /// `[n]`, real and ascending.
  Array values;
  /// `[n, n]`: column i belongs to `values[i]`.
  Array vectors;
};

struct LogDeterminant {
  /// 1, -1 or, for a complex matrix, a number of modulus 1. It is 0 for a singular matrix.
  Array sign;
  /// The real logarithm of the determinant's modulus. It is -Inf for a singular matrix.
  Array log_abs;
};

struct LeastSquares {
  /// `[n, columns of b]`, or `[n]` for a vector.
  Array x;
  /// The real sum of the squares of `b - a * x`, for each column of `b`. It is one number for a vector.
  Array residuals;
  /// An `i64`: the number of singular values that count.
  Array rank;
  /// `[k]`: the singular values of `a`, real and descending.
  Array s;
};

/// Solves `a * x = b`, given the `factor` that `potrf` made of `a` with the same `uplo`. `b` is `[n, m]`, or
/// one vector.
OPX_API Array potrs(const Array& factor, const Array& b, const PotrsOptions& options = {},
                    Site site = Site::here());

/// The LU factors of `a`, `[m, n]`, with partial pivoting. `out` is for `lu`. A pivot of 0 is an error only
/// if `a` is square.
OPX_API Lu getrf(const Array& a, const GetrfOptions& options = {}, Site site = Site::here());
/// Solves `op(a) * x = b`, given what `getrf` made of a square `a`.
OPX_API Array getrs(const Array& lu, const Array& pivots, const Array& b, const GetrsOptions& options = {},
                    Site site = Site::here());

/// Solves `a * x = b` by LU factors. Here and in `inverse`, a numerically singular `a` is a `LinalgError`.
OPX_API Array solve(const Array& a, const Array& b, const SolveOptions& options = {},
                    Site site = Site::here());
OPX_API Array inverse(const Array& a, const SolveOptions& options = {}, Site site = Site::here());

/// Factors `a = q * r`, for `a` of `[m, n]`.
OPX_API Qr geqrf(const Array& a, const GeqrfOptions& options = {}, Site site = Site::here());

/// Factors `a = u * diag(s) * vt`, for `a` of `[m, n]`.
OPX_API Svd gesvd(const Array& a, const GesvdOptions& options = {}, Site site = Site::here());

/// The eigenvalues and orthonormal eigenvectors of the symmetric `a` whose `uplo` triangle is given. `a` must
/// be real.
OPX_API Eigensystem syev(const Array& a, const SyevOptions& options = {}, Site site = Site::here());
/// Acts as `syev` for a Hermitian `a`, which must be complex.
OPX_API Eigensystem heev(const Array& a, const SyevOptions& options = {}, Site site = Site::here());

/// The determinant of a square matrix, by LU factors. Here, in `slogdet` and in `rcond`, a singular matrix is
/// no error.
OPX_API Array det(const Array& a, const MatrixOptions& options = {}, Site site = Site::here());
/// The determinant as `sign * exp(log_abs)`, which serves where `det` overflows or vanishes.
OPX_API LogDeterminant slogdet(const Array& a, Site site = Site::here());

/// The reciprocal condition number `1 / (|a| |a^-1|)` in the 1-norm, which is real, and 0 for a singular
/// matrix.
OPX_API Array rcond(const Array& a, const MatrixOptions& options = {}, Site site = Site::here());

/// Finds the shortest `x` that minimises `|b - a * x|`, for `a` of `[m, n]` and any rank. `b` has m rows, or
/// is one vector.
OPX_API LeastSquares lstsq(const Array& a, const Array& b, const LstsqOptions& options = {},
                           Site site = Site::here());
/// The Moore-Penrose pseudo-inverse, `[n, m]`.
OPX_API Array pinv(const Array& a, const PinvOptions& options = {}, Site site = Site::here());
/// The number of singular values that count, as an `i64`.
OPX_API Array matrix_rank(const Array& a, const MatrixRankOptions& options = {}, Site site = Site::here());

/// The product of `n` copies of a square `a` or, for a negative `n`, of its inverse.
OPX_API Array matrix_power(const Array& a, std::int64_t n, const MatrixOptions& options = {},
                           Site site = Site::here());
/// A norm of the matrix, which is real. Only those that need singular values refuse a NaN or Inf.
OPX_API Array matrix_norm(const Array& a, const MatrixNormOptions& options = {}, Site site = Site::here());

}  // namespace opx::linalg
