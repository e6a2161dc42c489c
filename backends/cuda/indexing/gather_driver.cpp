#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/gather.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/indexing/gather_kernels.inc"

namespace opx::cuda {
namespace {

constexpr Skeleton move_by_index_skeleton{"move_by_index", "GatherArguments", nullptr};
constexpr Skeleton put_by_index_skeleton{"put_by_index", "PutArguments", nullptr};
constexpr Skeleton accumulate_by_index_skeleton{"accumulate_by_index", "GatherArguments", nullptr};
constexpr Skeleton check_indices_skeleton{"check_indices", "GatherArguments", nullptr};

const KernelList gather_kernels([](const AddKernel& add) {
  for (const Skeleton* const skeleton : {&move_by_index_skeleton, &put_by_index_skeleton,
                                         &accumulate_by_index_skeleton, &check_indices_skeleton})
    add({skeleton});
});

Outcome put_last_of_equals(const GatherPlan& plan, const RunOptions& options) {
  // Searching a line this short takes less time than two more passes, and no memory.
  constexpr std::int64_t longest_searched = 64;
  Axis line = lone_axis;
  for (const Axis& axis : plan.loop) {
    if (axis.strides[w_slot] != 0) line = axis;
  }
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({&put_by_index_skeleton});
  Submission submission(gpu, options);
  const auto winners = static_cast<std::size_t>(plan.loop.size / line.extent * plan.extent);
  PutArguments arguments{
      .pass = PutPass::store,
      .x = submission.use(plan.x, Access::read),
      .indices = static_cast<const std::int64_t*>(submission.use(plan.indices, Access::read)),
      .z = submission.use(plan.z, Access::write),
      .space = space_of(submission, plan.loop, 1),
      .extent = plan.extent,
      .z_step = plan.z_step,
      .element_bytes = static_cast<int>(size_of(plan.z.dtype)),
      .count = line.extent,
      .index_step = line.strides[y_slot],
      .winners = reinterpret_cast<unsigned long long*>(
          line.extent > longest_searched ? submission.scratch(winners * sizeof(std::uint64_t)) : nullptr)};
  for (const PutPass pass : {PutPass::clear_winners, PutPass::find_winners, PutPass::store}) {
    arguments.pass = pass;
    if (pass == PutPass::store || arguments.winners != nullptr)
      submission.launch(kernel, divide_up(plan.loop.size, block_threads), arguments);
  }
  return {submission.finish()};
}

}  // namespace

template <>
Outcome run(const GatherPlan& plan, const RunOptions& options) {
  if (plan.kind == GatherKind::put) return put_last_of_equals(plan, options);
  const bool checks = plan.kind == GatherKind::check;
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({checks                          ? &check_indices_skeleton
                                  : plan.kind == GatherKind::move ? &move_by_index_skeleton
                                                                  : &accumulate_by_index_skeleton});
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
      .checker = submission.checker(Operands::non_finites)};
  if (checks) submission.clear(static_cast<std::byte*>(arguments.z), sizeof(std::int64_t));
  const std::int64_t threads =
      checks ? divide_up(plan.loop.size, gather_run) : arguments.runs.spans.size << arguments.runs.crew_bits;
  submission.launch(kernel, divide_up(threads, block_threads), arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
