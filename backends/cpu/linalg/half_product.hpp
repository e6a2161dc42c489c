#pragma once

// CBLAS has no gemm of 16-bit floats. These functions compute one in f32, and never widen the whole of its
// larger operand.

#include <functional>

#include "backends/plans/blas.hpp"

namespace opx::cpu {

/// Whether the plan is one product of a few rows, or columns, with a 16-bit matrix.
bool has_few_rows(const BlasPlan& plan);

/// Runs such a plan by widening the matrix in registers. Returns false if there is no kernel for that, or if
/// a step left f32's range. The plan must then run in panels; a c that it reads is still as it was.
bool try_few_rows(const BlasPlan& plan, int threads);

/// Runs one item by widening a panel at a time. `multiply` runs a plan whose matrices are all f32.
void multiply_in_panels(const BlasPlan& plan, const std::function<void(const BlasPlan&)>& multiply);

}  // namespace opx::cpu
