#pragma once

#include <optional>

#include "linalg/blas_job.hpp"

namespace opx::linalg {

/// Writes a run's solutions of a * x = b to its output. If the op has no b, it writes the inverses.
void factorise_and_solve(BlasJob& job, std::optional<double> rcond);

}  // namespace opx::linalg
