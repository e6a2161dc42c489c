#pragma once

// `linear` and `attention` leave their products to `BlasPlan`s, unless the CPU fuses the whole layer.

#include "backends/plans/blas.hpp"
#include "executioner/execution.hpp"
#include "executioner/matrices.hpp"

namespace opx::layers {

/// Returns the array in that dtype, and in a layout that BLAS takes. It makes a copy only if it must.
Array for_blas(Execution& execution, const Array& array, DType dtype);
/// Runs a product that no panic judges.
void multiply_unchecked(Execution& execution, const BlasPlan& plan);

}  // namespace opx::layers
