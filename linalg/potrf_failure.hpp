#pragma once

#include <cstdint>

#include "linalg/blas_job.hpp"

namespace opx::linalg {

/// Ends a potrf whose leading minor of that order failed, and says why. `a` is resident. On the CPU it may be
/// an empty handle, if the factor has overwritten it.
[[noreturn]] void explain_potrf_failure(BlasJob& job, const Array& a, Uplo uplo, std::int64_t order,
                                        std::optional<double> rcond);

}  // namespace opx::linalg
