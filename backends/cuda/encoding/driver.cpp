#include <algorithm>

#include "backends/cuda/runtime/submission.hpp"
#include "backends/plans/encoding.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/encoding/kernels.inc"

namespace opx::cuda {
namespace {

constexpr Skeleton code_gradient_skeleton{"code_gradient", "EncodingArguments", nullptr};
const KernelList encoding_kernels([](const AddKernel& add) { add({&code_gradient_skeleton}); });

}  // namespace

static_assert(EncodingPlan::header_words == 4 && EncodingPlan::group == 16);

template <>
Outcome run(const EncodingPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.message).gpu;
  CUfunction kernel = gpu.kernel({&code_gradient_skeleton});
  Submission submission(gpu, options);
  EncodingArguments arguments{
      .x = submission.use(plan.x, Access::read_write),
      .dtype = static_cast<int>(plan.x.dtype),
      .encodes = plan.encodes(),
      .is_bitmap = plan.is_bitmap(),
      .size = plan.size,
      .step = plan.step,
      .half_step = plan.half_step,
      .message = static_cast<std::int32_t*>(
          submission.use(plan.message, plan.encodes() ? Access::write : Access::read)),
      .words = plan.words,
      .header = {},
      .positions = static_cast<const std::int64_t*>(submission.use(plan.positions, Access::read)),
      .count = static_cast<unsigned long long*>(submission.use(plan.count, Access::read_write))};
  std::ranges::copy(plan.header, arguments.header);
  const std::int64_t threads = plan.is_bitmap() ? plan.words * EncodingPlan::group : plan.words;
  submission.launch(kernel, divide_up<std::int64_t>(std::max<std::int64_t>(threads, 1), block_threads),
                    arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
