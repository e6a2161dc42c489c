#pragma once

#include <span>

#include "backends/wide_matrix.hpp"
#include "linalg/lapack_steps.hpp"

namespace opx::linalg {

/// A square matrix as the product of a lower and an upper triangle, with its rows or columns swapped.
class Triangles {
 public:
  /// `adjoint` is the conjugate transpose of what potrf gave for `uplo`.
  static Triangles of_cholesky(const Matrix& adjoint, Uplo uplo);
  /// If `transposed`, `lu` is the transpose of what getrf gave.
  static Triangles of_lu(const Matrix& lu, const Matrix& pivots, bool transposed = false);

  /// Solves in place, as LAPACK's potrs and getrs do, but BLAS takes either order of each matrix.
  void solve(BlasJob& job, const Matrix& x, Order order) const;
  /// Solves for one column, with the triangles in host memory. No intermediate value overflows or underflows.
  void solve(std::span<Wide> x) const;

 private:
  Region lower_;
  Region upper_;
  /// This matrix has no rows if nothing is swapped.
  Matrix pivots_;
  bool swaps_last_ = false;
};

/// Estimates 1 / (|a|_1 |a^-1|_1) from the LU factors of an `a` with those `sums`, and returns the least
/// estimate of any item. It may be far too high where it is far above `limit`.
double estimate_rcond(BlasJob& job, const Array& lu, const Matrix& pivots, const ColumnSums& sums,
                      double limit);

}  // namespace opx::linalg
