// The split of a reduction into threads, blocks and passes depends only on the layout, so the bits repeat.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "backends/backend.hpp"
#include "backends/cuda/reduce/passes.hpp"
#include "backends/cuda/runtime/compile/op_kernels.hpp"
#include "backends/cuda/runtime/translate.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

/// A thread's chain of joins is at most this long, which bounds its share of the error.
constexpr std::int64_t most_leaves = 8;
constexpr std::int64_t most_partials = 32;
/// This many blocks fill any card.
constexpr std::int64_t enough_blocks = 1024;
/// When results are adjacent in memory, a block takes at least this many, so that its reads coalesce.
constexpr std::int64_t least_results_across = 64;

bool runs_along(const Axis& kept, const Axis& reduced) {
  const std::int64_t kept_step = std::abs(kept.strides[x_slot]);
  const std::int64_t reduced_step = std::abs(reduced.strides[x_slot]);
  return kept_step == 0 || (reduced_step != 0 && reduced_step < kept_step);
}

struct Pass {
  std::int64_t lanes;
  std::int64_t chunk_items;
  std::int64_t chunks;
  std::int64_t blocks;
};

/// Divides one pass among threads. Each thread reduces up to `most_batches` batches of `batch` items.
Pass plan_pass(std::int64_t results, std::int64_t items, bool along, std::int64_t batch,
               std::int64_t most_batches) {
  const std::int64_t batches = divide_up(items, batch);
  const std::int64_t spare_lanes = block_threads / threads_for(results, block_threads);
  const std::int64_t lanes = std::max(
      spare_lanes, threads_for(batches, along ? block_threads : block_threads / least_results_across));
  const std::int64_t groups = divide_up(results, block_threads / lanes);
  const std::int64_t rounds = divide_up(batches, lanes);
  // One pass is preferred. If more are needed, chains get shorter while the card would otherwise idle.
  const std::int64_t chain = rounds <= most_batches
                                 ? most_batches
                                 : std::clamp<std::int64_t>(groups * rounds / enough_blocks, 2, most_batches);
  const std::int64_t chunks = divide_up(rounds, chain);
  return {lanes, lanes * batch * chain, chunks, groups * chunks};
}

Question question_of(Reduction reduction) {
  if (finds_match(reduction)) return reduction == Reduction::first_index ? Question::first : Question::last;
  return reduction == Reduction::all ? Question::all
                                     : Question::how_many;  // For `any`, the count becomes a bool.
}

}  // namespace

void launch_passes(Submission& submission, const ReducePlan& plan,
                   const std::function<void(std::int64_t, const ReduceArguments&)>& launch) {
  const auto element_bytes = static_cast<int>(size_of(plan.x.dtype));
  ReduceArguments arguments{};
  arguments.along = runs_along(innermost(plan.kept), innermost(plan.reduced));
  arguments.x = operand_of(submission, plan.x, Access::read);
  arguments.y = operand_of(submission, plan.y, Access::read);
  arguments.reduced = runs_of(submission, plan.reduced, packs_in_a_leaf(element_bytes),
                              pack_bytes / element_bytes, arguments.along);
  arguments.items = arguments.reduced.spans.size << arguments.reduced.crew_bits;
  arguments.kept = space_of(submission, plan.kept, 1);
  arguments.first_index = plan.kept.first_index;
  arguments.z = submission.use(plan.z, Access::write);
  arguments.z_dtype = static_cast<int>(index_of(plan.z.dtype));
  arguments.divisor = plan.degrees_of_freedom(plan.reduced.size);
  arguments.takes_root = plan.reduction == Reduction::stddev;
  arguments.question = question_of(plan.reduction);
  arguments.summation = plan.summation;
  arguments.parameter = plan.parameter;
  arguments.counted_non_finites = plan.skips_nan ? ~not_a_number : ~NonFiniteBits{0};
  arguments.length = plan.reduced.size;
  arguments.condition = condition_of(submission, plan.condition);
  arguments.checker = submission.checker(Operands::non_finites);

  const std::int64_t results = plan.kept.size;
  Pass pass = plan_pass(results, arguments.items, arguments.along, 1, most_leaves);
  for (;;) {
    arguments.chunk_items = pass.chunk_items;
    arguments.chunks = static_cast<std::uint32_t>(pass.chunks);
    arguments.lane_bits = std::countr_zero(static_cast<std::uint64_t>(pass.lanes));
    arguments.partials =
        pass.chunks > 1 ? submission.scratch(static_cast<std::size_t>(results * pass.chunks) * partial_bytes)
                        : nullptr;
    launch(pass.blocks, arguments);
    if (pass.chunks == 1) return;
    arguments.earlier = arguments.partials;
    arguments.items = pass.chunks;
    pass = plan_pass(results, arguments.items, arguments.along, partials_in_flight,
                     most_partials / partials_in_flight);
  }
}

template <>
Outcome run(const ReducePlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel(reduce_kernel(plan.reduction, plan.x.dtype, plan.compute, plan.summation));
  Submission submission(gpu, options);
  launch_passes(submission, plan, [&](std::int64_t blocks, const ReduceArguments& arguments) {
    submission.launch(kernel, blocks, arguments);
  });
  return {submission.finish()};
}

}  // namespace opx::cuda
