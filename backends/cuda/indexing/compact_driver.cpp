#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/compact.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/indexing/compact_kernels.inc"

namespace opx::cuda {
namespace {

constexpr Skeleton compact_skeleton{"compact", "CompactArguments", nullptr};
const KernelList compact_kernels([](const AddKernel& add) { add({&compact_skeleton}); });

}  // namespace

static_assert(CompactPlan::block == block_threads * scan_run);

template <>
Outcome run(const CompactPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({&compact_skeleton});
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
