#pragma once

// Rounding seldom leaves a singular matrix with a pivot of exactly 0. So these functions count a pivot as
// zero if it is within the rounding error of its terms. Scaling the matrix doesn't change that test.

#include <cstdint>
#include <optional>

#include "linalg/lapack_steps.hpp"

namespace opx::linalg {

/// Returns the option `rcond` if it was given, and refuses a value outside [0, 1].
std::optional<double> checked_rcond(const BlasJob& job, const std::optional<Scalar>& rcond);

/// Runs `potrf` in place on a resident matrix. Returns the order of the first minor that fails, or 0, and
/// leaves that minor's pivot on the diagonal, as LAPACK does. A run in which any item fails is isolated.
std::int64_t factorise_cholesky(BlasJob& job, const Array& matrix, Uplo uplo, std::optional<double> rcond,
                                bool watched);

/// Refuses the LU factors of a square matrix that has such a pivot. `sums` are the matrix's.
void require_significant_pivots(BlasJob& job, const Array& lu, const ColumnSums& sums,
                                std::optional<double> rcond);

}  // namespace opx::linalg
