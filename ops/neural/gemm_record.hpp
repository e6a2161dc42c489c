#pragma once

#include <array>
#include <cstdint>

#include "executioner/execution.hpp"

namespace opx::layers {

/// Returns an entry for the profile's table of BLAS calls. `sizes` are m, n and k.
profiler::BlasCall gemm_record(const Execution& execution, const Array& z, DType dtype,
                               std::array<std::int64_t, 3> sizes, std::int64_t items = 1);

}  // namespace opx::layers
