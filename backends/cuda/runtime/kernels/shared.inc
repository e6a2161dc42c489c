// This file starts the source that NVRTC gets for every kernel. The build appends each file of this back end
// that has an OPX_DEVICE_CODE section, and pastes each file in place of its #include, so none of them may
// include a header. A function with no annotation is a device function.

#define OPX_DEVICE_CODE

// clang-format off
#include "backends/cuda/runtime/kernels/elements.inc"

namespace opx {
#include "array/elements/convert.inc"
#include "backends/cuda/runtime/kernels/halves.inc"
}  // namespace opx

namespace opx::formulas {
#include "backends/cuda/runtime/kernels/vocabulary.inc"
#include "backends/formulas/traits.inc"
#include "backends/formulas/elementwise/complex.inc"
#include "backends/formulas/elementwise/all.inc"
#include "backends/formulas/reduce/reductions.inc"
#include "backends/formulas/reduce/summations.inc"
#include "backends/formulas/reduce/extended.inc"
}  // namespace opx::formulas

namespace opx::cuda {
#include "backends/cuda/runtime/kernels/arguments.inc"
#include "backends/cuda/fusion/arguments.inc"
#include "backends/cuda/linalg/arguments.inc"
#include "backends/cuda/runtime/kernels/access.inc"
#include "backends/cuda/runtime/kernels/dtypes.inc"
#include "backends/cuda/runtime/kernels/watch.inc"
#include "backends/cuda/map/elementwise.inc"
#include "backends/cuda/map/kernels.inc"
#include "backends/cuda/reduce/reducers.inc"
#include "backends/cuda/reduce/kernels.inc"
#include "backends/cuda/fusion/kernels.inc"
#include "backends/cuda/linalg/matrix_kernels.inc"
#include "backends/cuda/linalg/pivot_kernels.inc"
}  // namespace opx::cuda
// clang-format on
