#include "backends/cuda/random_kernels.hpp"

#include "internal/kernels.hpp"

namespace opx::cuda {
namespace {

const KernelList random_kernels([](const AddKernel& add) {
  add(draw_kernel(DType::f32));
  add(draw_kernel(DType::f64));
  add(sample_kernel());
});

}  // namespace
}  // namespace opx::cuda
