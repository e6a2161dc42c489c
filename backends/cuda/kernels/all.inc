// The text that NVRTC is given, before a kernel's entry point. The build puts each file in place of its
// #include, so the files include no header. A function with no annotation is a device function.

// clang-format off
#include "backends/cuda/kernels/elements.inc"

namespace opx {
#include "array/convert.inc"
}  // namespace opx

namespace opx::formulas {
#include "backends/cuda/kernels/vocabulary.inc"
#include "backends/formulas/traits.inc"
#include "backends/formulas/complex.inc"
#include "backends/formulas/elementwise.inc"
#include "backends/formulas/reductions.inc"
#include "backends/formulas/summations.inc"
#include "backends/formulas/scans.inc"
#include "backends/formulas/random_math.inc"
#include "backends/formulas/random.inc"
#include "backends/formulas/random_samplers.inc"
}  // namespace opx::formulas

namespace opx::cuda {
#include "backends/cuda/kernels/arguments.inc"
#include "backends/cuda/kernels/fused_arguments.inc"
#include "backends/cuda/kernels/linalg_arguments.inc"
#include "backends/cuda/kernels/movement_arguments.inc"
#include "backends/cuda/kernels/random_arguments.inc"
#include "backends/cuda/kernels/access.inc"
#include "backends/cuda/kernels/dtypes.inc"
#include "backends/cuda/kernels/watch.inc"
#include "backends/cuda/kernels/elementwise.inc"
#include "backends/cuda/kernels/map.inc"
#include "backends/cuda/kernels/reducers.inc"
#include "backends/cuda/kernels/reduce.inc"
#include "backends/cuda/kernels/fused.inc"
#include "backends/cuda/kernels/matrix.inc"
#include "backends/cuda/kernels/linalg.inc"
#include "backends/cuda/kernels/scan.inc"
#include "backends/cuda/kernels/gather.inc"
#include "backends/cuda/kernels/encoding.inc"
#include "backends/cuda/kernels/random.inc"
}  // namespace opx::cuda
// clang-format on
