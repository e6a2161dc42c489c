#include "backends/cuda/matrix_kernels.hpp"
#include "internal/kernels.hpp"

namespace opx::cuda {
namespace {

const KernelList matrix_kernels([](const AddKernel& add) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Skeleton* const skeleton : {&skeletons::scale, &skeletons::mirror, &skeletons::find_nan,
                                           &skeletons::survey, &skeletons::judge_matrix})
      add(matrix_kernel(skeleton, dtype));
  }
});

}  // namespace
}  // namespace opx::cuda
