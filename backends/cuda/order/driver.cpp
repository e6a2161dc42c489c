#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/order.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/order/kernels.inc"

namespace opx::cuda {
namespace {

constexpr Skeleton sort_tiles_skeleton{"sort_tiles", "SortArguments", first_type};
constexpr Skeleton merge_runs_skeleton{"merge_runs", "SortArguments", first_type};
constexpr Skeleton search_sorted_skeleton{"search_sorted", "SearchArguments", nullptr};

const KernelList order_kernels([](const AddKernel& add) {
  for (const DType word : {DType::i32, DType::i64}) {
    add({&sort_tiles_skeleton, {word}});
    add({&merge_runs_skeleton, {word}});
  }
  add({&search_sorted_skeleton});
});

}  // namespace

template <>
Outcome run(const SortPlan& plan, const RunOptions& options) {
  const std::int64_t length = plan.along.extent;
  const int line_bits = 64 - std::countl_zero(static_cast<std::uint64_t>(length - 1));
  const bool merges = length > sort_tile;
  const bool is_narrow = plan.rule.element_bytes <= 4 && length <= std::numeric_limits<std::int32_t>::max();
  const DType word = is_narrow ? DType::i32 : DType::i64;
  Gpu& gpu = GpuBuffer::of(plan.x).gpu;
  CUfunction sort_kernel = gpu.kernel({&sort_tiles_skeleton, {word}});
  CUfunction merge_kernel = merges ? gpu.kernel({&merge_runs_skeleton, {word}}) : nullptr;

  Submission submission(gpu, options);
  const auto& steps = plan.along.strides;
  const auto room_for_items = [&] {
    return submission.scratch(static_cast<std::size_t>(plan.lines.size * length * 2 * size_of(word)));
  };
  void* target = merges ? room_for_items() : nullptr;
  void* spare = length > 2 * sort_tile ? room_for_items() : nullptr;
  SortArguments arguments{.rule = plan.rule,
                          .x = submission.use(plan.x, Access::read),
                          .values = submission.use(plan.values, Access::write),
                          .indices = static_cast<std::int64_t*>(submission.use(plan.indices, Access::write)),
                          .lines = space_of(submission, plan.lines, 1),
                          .steps = {steps[x_slot], steps[y_slot], 0, steps[z_slot], 0},
                          .length = length,
                          .kept = plan.kept,
                          .run_bits = std::min(line_bits, sort_tile_bits),
                          .runs = divide_up(length, sort_tile),
                          .tiles_in_a_run = 1,
                          .source = nullptr,
                          .target = target};
  submission.launch(sort_kernel, divide_up(plan.lines.size, sort_tile >> arguments.run_bits) * arguments.runs,
                    arguments);
  while (arguments.runs > 1) {
    const std::int64_t run_length = std::int64_t{1} << ++arguments.run_bits;
    arguments.runs = divide_up(length, run_length);
    arguments.tiles_in_a_run = divide_up(std::min(run_length, plan.kept), sort_tile);
    arguments.source = target;
    std::swap(target, spare);
    arguments.target = arguments.runs > 1 ? target : nullptr;
    submission.launch(merge_kernel, plan.lines.size * arguments.runs * arguments.tiles_in_a_run, arguments);
  }
  return {submission.finish()};
}

template <>
Outcome run(const SearchPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel({&search_sorted_skeleton});
  Submission submission(gpu, options);
  const SearchArguments arguments{.rule = key_rule(plan.sorted.dtype),
                                  .search = plan.search,
                                  .sorted = submission.use(plan.sorted, Access::read),
                                  .length = plan.length,
                                  .sorted_step = plan.sorted_step,
                                  .values = submission.use(plan.values, Access::read),
                                  .count = plan.count,
                                  .value_step = plan.value_step,
                                  .z = submission.use(plan.z, Access::write)};
  submission.launch(kernel, divide_up(plan.count, block_threads), arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
