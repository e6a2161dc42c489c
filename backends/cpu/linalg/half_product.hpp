#pragma once

// CBLAS has no gemm of 16-bit floats. This computes one by BLAS in f32, and never widens the whole of its
// larger operand.

#include <functional>

#include "backends/plans/blas.hpp"

namespace opx::cpu {

/// Runs one item by widening a panel at a time. `multiply` runs a plan whose matrices are all f32.
void multiply_in_panels(const BlasPlan& plan, const std::function<void(const BlasPlan&)>& multiply);

}  // namespace opx::cpu
