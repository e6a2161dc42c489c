#pragma once

// gesvd and the ops that are built on it share these steps.

#include "linalg/blas_job.hpp"
#include "opx/lapack.hpp"

namespace opx::linalg {

/// Checks the first operand, and records the call as a gesvd.
void begin_svd(BlasJob& job);

/// Decomposes a run's finite, resident matrices. u and vt lie in one order. The singular values are a dense
/// column for each item, which goes to `values` if that is given.
Svd decompose(BlasJob& job, const Array& a, const GesvdOptions& options, const Array& values = {});

}  // namespace opx::linalg
