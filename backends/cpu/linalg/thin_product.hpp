#pragma once

#include "backends/cpu/linalg/small_matrices.hpp"

namespace opx::cpu {

/// Does what `try_small_product` does, for one item with a longer extent: a matrix times a vector, or a
/// product whose other two extents are small. It declines what BLAS, or a plan's own kernels, do faster.
[[nodiscard]] bool try_thin_product(SmallProduct& product, int threads);

}  // namespace opx::cpu
