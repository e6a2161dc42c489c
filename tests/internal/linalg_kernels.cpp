#include "backends/cuda/linalg/matrix_kernels.hpp"
#include "internal/kernels.hpp"

namespace opx::cuda {
namespace {

const KernelList matrix_kernels([](const AddKernel& add) {
  for (const Skeleton* const skeleton :
       {&skeletons::edit_matrix, &skeletons::find_in_matrix, &skeletons::survey_matrix,
        &skeletons::judge_matrix, &skeletons::count_pivots_from_zero, &skeletons::swap_rows})
    add({skeleton});
});

}  // namespace
}  // namespace opx::cuda
