#include "backends/cuda/movement_kernels.hpp"

#include "internal/kernels.hpp"

namespace opx::cuda {
namespace {

const KernelList movement_kernels([](const AddKernel& add) {
  for (const Scan scan : {Scan::sum, Scan::product}) {
    for (const DType compute : {DType::i64, DType::f64, DType::c128}) add(scan_kernel(scan, compute));
  }
  for (const Skeleton* const skeleton :
       {&skeletons::move_by_index, &skeletons::accumulate_by_index, &skeletons::check_indices,
        &skeletons::compact, &skeletons::code_gradient})
    add({skeleton});
});

}  // namespace
}  // namespace opx::cuda
