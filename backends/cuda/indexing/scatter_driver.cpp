#include <algorithm>
#include <bit>
#include <cstdlib>

#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/scatter_add.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/indexing/scatter_kernels.inc"

namespace opx::cuda {
namespace {

constexpr Skeleton scatter_add_skeleton{"scatter_add", "ScatterAddArguments", nullptr};
const KernelList scatter_add_kernels([](const AddKernel& add) { add({&scatter_add_skeleton}); });

/// Returns the loop over all values, with the offsets that `ScatterAddArguments::space` describes.
Loop loop_over_scattered(const ScatterAddPlan& plan) {
  const Axis positions{plan.count, {plan.value_step, 0, 1, 0}, 0};
  const bool positions_lead = std::abs(plan.z_step) < innermost(plan.slice).strides[z_slot];
  Loop loop;
  if (positions_lead) loop.add(positions);
  std::int64_t within_slice = 1;
  for (Axis axis : plan.slice) {
    axis.strides[y_slot] = within_slice;
    within_slice *= axis.extent;
    loop.add(axis);
  }
  if (!positions_lead) loop.add(positions);
  return loop;
}

}  // namespace

template <>
Outcome run(const ScatterAddPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({&scatter_add_skeleton});
  Submission submission(gpu, options);
  const bool of_floats = dtypes::floats.has(plan.z.dtype);
  const int limbs = plan.z.dtype == DType::f64 ? 3 : of_floats ? 2 : 1;
  const std::int64_t sums = std::min(plan.count, plan.extent) * plan.slice.size;
  const std::size_t word_bytes =
      static_cast<std::size_t>(sums * (of_floats ? limbs + 1 : limbs)) * sizeof(std::uint64_t);
  std::byte* const words = submission.scratch(word_bytes);
  ScatterAddArguments arguments{
      .pass = ScatterPass::choose_leaders,
      .values = submission.use(plan.values, Access::read),
      .indices = static_cast<const std::int64_t*>(submission.use(plan.indices, Access::read)),
      .z = submission.use(plan.z, Access::write),
      .values_dtype = static_cast<int>(index_of(plan.values.dtype)),
      .z_dtype = static_cast<int>(index_of(of_floats ? plan.z.dtype : unsigned_twin(plan.z.dtype))),
      .space = space_of(submission, loop_over_scattered(plan), 1),
      .count = plan.count,
      .extent = plan.extent,
      .z_step = plan.z_step,
      .index_step = plan.index_step,
      .first_index = plan.slice.first_index,
      .slice_size = plan.slice.size,
      .leaders = reinterpret_cast<std::int64_t*>(
          submission.scratch(static_cast<std::size_t>(plan.extent) * sizeof(std::int64_t))),
      .words = reinterpret_cast<unsigned long long*>(words),
      .sums = sums,
      .limbs = limbs,
      // A limb has room for all the values.
      .limb_bits = 62 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(plan.count))),
      .checker = submission.checker(Operands::non_finites)};
  submission.clear(words, word_bytes);
  submission.launch(kernel, divide_up(plan.count, block_threads), arguments);
  for (const ScatterPass pass : {ScatterPass::find_exponents, ScatterPass::add_limbs, ScatterPass::store}) {
    arguments.pass = pass;
    if (of_floats || pass != ScatterPass::find_exponents)
      submission.launch(kernel, divide_up(arguments.space.size, block_threads), arguments);
  }
  return {submission.finish()};
}

}  // namespace opx::cuda
