#pragma once

#include "opx/array.hpp"
#include "opx/linalg.hpp"

/// LAPACK, in `f32`, `f64`, `c64` and `c128`, by the rules of opx/linalg.hpp, which has `potrf`. A NaN or Inf
/// in what a routine reads, a singular square matrix, factors that overflow and a failure to converge are a
/// `LinalgError`. Below, k is min(m, n).
namespace opx::linalg {

using PotrsOptions = PotrfOptions;

struct SolveOptions {
  Array out{};
};

using GetrfOptions = SolveOptions;

struct GetrsOptions {
  bool trans = false;
  bool conjugate = false;
  Array out{};
};

struct GeqrfOptions {
  /// Gives `q` all `m` columns, and `r` as many rows.
  bool full = false;
};

struct GesvdOptions {
  /// Makes `u` and `vt` square.
  bool full = false;
  /// If false, `u` and `vt` are handles to nothing.
  bool vectors = true;
};

struct SyevOptions {
  Uplo uplo = Uplo::lower;
  /// If false, `vectors` is a handle to nothing.
  bool vectors = true;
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

/// Solves `a * x = b`, by `getrf` and `getrs`.
OPX_API Array solve(const Array& a, const Array& b, const SolveOptions& options = {},
                    Site site = Site::here());
OPX_API Array inverse(const Array& a, const SolveOptions& options = {}, Site site = Site::here());

/// `a = q * r`, for `a` of `[m, n]`.
OPX_API Qr geqrf(const Array& a, const GeqrfOptions& options = {}, Site site = Site::here());

/// `a = u * diag(s) * vt`, for `a` of `[m, n]`.
OPX_API Svd gesvd(const Array& a, const GesvdOptions& options = {}, Site site = Site::here());

/// The eigenvalues and orthonormal eigenvectors of the symmetric `a` whose `uplo` triangle is given. Real
/// only.
OPX_API Eigensystem syev(const Array& a, const SyevOptions& options = {}, Site site = Site::here());
/// The same for a Hermitian `a`. Complex only.
OPX_API Eigensystem heev(const Array& a, const SyevOptions& options = {}, Site site = Site::here());

}  // namespace opx::linalg
