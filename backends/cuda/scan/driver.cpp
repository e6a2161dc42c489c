// Shares a scan among threads, blocks and passes. It looks at the layout alone, so that the bits repeat.

#include <algorithm>
#include <bit>

#include "backends/cuda/drivers.hpp"
#include "backends/cuda/movement_kernels.hpp"
#include "backends/cuda/runtime/translate.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

std::int64_t threads_for(std::int64_t count, std::int64_t most) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::min(count, most))));
}

/// Lines that are longer than a block can take are read twice, around a scan of their chunks' totals.
void launch_passes(Submission& submission, CUfunction kernel, ScanArguments arguments) {
  const std::int64_t lines = arguments.lines.size;
  // Across memory, a warp takes neighbouring lines, as far as there are any.
  const std::int64_t most_lanes = block_threads / (arguments.along ? 1 : threads_for(lines, warp_threads));
  const std::int64_t lanes = threads_for(divide_up(arguments.items, scan_run), most_lanes);
  const std::int64_t chunks = divide_up(arguments.items, lanes * scan_run);
  const std::int64_t blocks = chunks * divide_up(lines, block_threads / lanes);
  arguments.chunks = static_cast<std::uint32_t>(chunks);
  arguments.lane_bits = std::countr_zero(static_cast<std::uint64_t>(lanes));
  if (chunks > 1) {
    arguments.totals = submission.scratch(static_cast<std::size_t>(lines * chunks) * scan_tally_bytes);
    ScanArguments of_totals = arguments;
    of_totals.tallies = arguments.totals;
    of_totals.items = chunks;
    arguments.writes_totals = true;
    submission.launch(kernel, blocks, arguments);
    arguments.writes_totals = false;
    launch_passes(submission, kernel, of_totals);
  }
  submission.launch(kernel, blocks, arguments);
}

}  // namespace

Outcome run_scan(const ScanPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel(scan_kernel(plan.scan, plan.compute()));
  Submission submission(gpu, options);
  ScanArguments arguments{};
  arguments.x = submission.use(plan.x, Access::read);
  arguments.z = submission.use(plan.z, Access::write);
  arguments.x_dtype = static_cast<int>(index_of(plan.x.dtype));
  arguments.z_dtype = static_cast<int>(index_of(plan.z.dtype));
  arguments.lines = space_of(submission, plan.lines, 1);
  arguments.first_index = plan.lines.first_index;
  std::copy(plan.along.strides.begin(), plan.along.strides.end(), arguments.steps);
  arguments.steps[index_slot] = plan.along.index_stride;
  arguments.along = !plan.lines_interleave();
  arguments.items = plan.along.extent;
  arguments.lookout = submission.lookout(Operands::flaws);
  launch_passes(submission, kernel, arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
