#pragma once

// These functions choose the kernels of maps and reductions.
//
// A kernel is a skeleton from this back end's .inc files around a formula. It includes no header, since NVRTC
// takes seconds over one such as CUB. To keep the kernels few, layouts, numbers, the panic check and a
// reduction's result dtype are arguments, and offsets always have 64 bits. For the same reason only a hot
// formula has kernels of its own. The rest of a family share one for each signature, which branches once on
// an argument.

#include "backends/cuda/runtime/compile/kernel_id.hpp"
#include "backends/plans/plan.hpp"

namespace opx::cuda {

/// Returns whether the map has a kernel that transposes in shared memory. Other maps use strided reads.
bool can_transpose(const Mapping& mapping, DType input, DType result);

KernelId map_kernel(const Mapping& mapping, DType input, DType result, bool transposes = false);
/// Returns the index by which a kernel that has several formulas selects this one.
int place_in_family(FormulaId formula);
/// Returns the formula's type, as device code spells it.
std::string formula_source(FormulaId formula);
/// Returns the dtype to apply the formula to, which is unsigned if that gives the same bits.
DType formula_input(FormulaId formula, DType given);

KernelId reduce_kernel(Reduction reduction, DType input, DType compute, FormulaId summation = 0);

}  // namespace opx::cuda
