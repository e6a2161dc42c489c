// The text that NVRTC is given, before a kernel's entry point. The build puts each file in place of its
// #include, so the files include no header. A function with no annotation is a device function.

// clang-format off
#include "backends/cuda/runtime/kernels/elements.inc"

namespace opx {
#include "array/elements/convert.inc"
}  // namespace opx

namespace opx::formulas {
#include "backends/cuda/runtime/kernels/vocabulary.inc"
#include "backends/formulas/traits.inc"
#include "backends/formulas/elementwise/complex.inc"
#include "backends/formulas/elementwise.inc"
#include "backends/formulas/reduce/reductions.inc"
#include "backends/formulas/reduce/summations.inc"
#include "backends/formulas/scans.inc"
#include "backends/formulas/random/math.inc"
#include "backends/formulas/random/draws.inc"
#include "backends/formulas/random/samplers.inc"
}  // namespace opx::formulas

namespace opx::cuda {
#include "backends/cuda/runtime/kernels/arguments.inc"
#include "backends/cuda/fusion/arguments.inc"
#include "backends/cuda/linalg/arguments.inc"
#include "backends/cuda/kernels/movement_arguments.inc"
#include "backends/cuda/kernels/random_arguments.inc"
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
#include "backends/cuda/scan/kernels.inc"
#include "backends/cuda/indexing/gather_kernels.inc"
#include "backends/cuda/encoding/kernels.inc"
#include "backends/cuda/random/kernels.inc"
}  // namespace opx::cuda
// clang-format on
