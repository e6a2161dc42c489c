#include "backends/cuda/drivers.hpp"
#include "backends/cuda/movement_kernels.hpp"
#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/gather.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {

Outcome run_gather(const GatherPlan& plan, const RunOptions& options) {
  const bool checks = plan.kind == GatherKind::check;
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({checks                          ? &skeletons::check_indices
                                  : plan.kind == GatherKind::move ? &skeletons::move_by_index
                                                                  : &skeletons::accumulate_by_index});
  Submission submission(gpu, options);
  const GatherArguments arguments{
      .x = submission.use(plan.x, Access::read),
      .indices = static_cast<const std::int64_t*>(submission.use(plan.indices, Access::read)),
      .z = submission.use(plan.z, Access::write),
      .runs = runs_of(submission, plan.loop, gather_run, 1, true),
      .lowest = plan.lowest,
      .extent = plan.extent,
      .x_step = plan.x_step,
      .z_step = plan.z_step,
      .element_bytes = static_cast<int>(size_of(plan.z.dtype)),
      .dtype = static_cast<int>(index_of(plan.z.dtype)),
      .alpha = plan.alpha,
      .rising = plan.rising,
      .lookout = submission.lookout(Operands::flaws)};
  if (checks) submission.clear(static_cast<std::byte*>(arguments.z), sizeof(std::int64_t));
  const std::int64_t threads =
      checks ? divide_up(plan.loop.size, gather_run) : arguments.runs.spans.size << arguments.runs.crew_bits;
  submission.launch(kernel, divide_up(threads, block_threads), arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
