#pragma once

// The kernels of maps and reductions.

#include "backends/cuda/runtime/compile/kernel_id.hpp"
#include "backends/plans/plan.hpp"

namespace opx::cuda {

/// Whether the map has a kernel that turns a transposed input in shared memory. The rest read it as it lies.
bool can_transpose(const Mapping& mapping, DType input, DType result);

KernelId map_kernel(const Mapping& mapping, DType input, DType result, bool transposes = false);
/// What a kernel that has several formulas knows this one by.
int place_in_family(FormulaId formula);
/// As a kernel's source spells it.
std::string formula_source(FormulaId formula);
/// The dtype to apply it to: unsigned, if that gives the same bits.
DType formula_input(FormulaId formula, DType given);

KernelId reduce_kernel(Reduction reduction, DType input, DType compute);

}  // namespace opx::cuda
