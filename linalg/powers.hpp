#pragma once

#include <cstdint>

#include "linalg/lapack_steps.hpp"

namespace opx::linalg {

/// Raises a run's square matrices to a power above 0. The lower powers needn't fit the dtype.
Array power_of(BlasJob& job, const Array& a, std::uint64_t power);

}  // namespace opx::linalg
