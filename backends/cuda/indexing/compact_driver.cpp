#include "backends/plans/compact.hpp"
#include "backends/cuda/drivers.hpp"
#include "backends/cuda/movement_kernels.hpp"
#include "backends/cuda/runtime/translate.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {

static_assert(CompactPlan::block == block_threads * scan_run);

Outcome run_compact(const CompactPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({&skeletons::compact});
  Submission submission(gpu, options);
  Loop coordinates;
  coordinates.axes[coordinates.rank++] = {plan.divisor, {}, 0};
  coordinates.axes[coordinates.rank++] = {plan.extent, {}, 0};
  const CompactArguments arguments{
      .mask = static_cast<const unsigned char*>(submission.use(plan.mask, Access::read)),
      .size = plan.size,
      .ends = static_cast<const std::int64_t*>(submission.use(plan.ends, Access::read)),
      .x = submission.use(plan.x, Access::read),
      .x_step = plan.x_step,
      .element_bytes = static_cast<int>(size_of(plan.z.dtype)),
      .coordinates = space_of(submission, coordinates, 1),
      .z = submission.use(plan.z, Access::write)};
  submission.launch(kernel, divide_up(plan.size, CompactPlan::block), arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
