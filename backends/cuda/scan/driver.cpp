// The split of a scan into threads, blocks and passes depends only on the layout, so the bits repeat.

#include <algorithm>
#include <bit>

#include "backends/cuda/runtime/translate.hpp"
#include "backends/plans/scan.hpp"
#include "support/arithmetic.hpp"

// The arguments use the types of the headers above.
#include "backends/cuda/scan/kernels.inc"

namespace opx::cuda {
namespace {

/// The variant of a sum whose plain partial results may overflow. Other kernels use their `Scan` value.
constexpr std::uint32_t scaled_sum_variant = 2;

std::string scan_formula(const KernelId& id) {
  const bool sums = static_cast<Scan>(id.variant) == Scan::sum;
  if (id.types[0] == DType::i64)
    return sums ? "formulas::SumScan<std::uint64_t>" : "formulas::IntegerProductScan";
  return std::string(id.variant == scaled_sum_variant ? "formulas::ScaledSumScan<"
                     : sums                           ? "formulas::SumScan<"
                                                      : "formulas::ProductScan<") +
         (id.types[0] == DType::f64 ? "double>" : "formulas::ScannedComplex>");
}

constexpr Skeleton scan_skeleton{"scan", "ScanArguments", scan_formula};

/// `compute` is the value of `ScanPlan::compute`.
KernelId scan_kernel(Scan scan, DType input, DType compute) {
  return {&scan_skeleton,
          {compute},
          sums_may_overflow(scan, input) ? scaled_sum_variant : static_cast<std::uint32_t>(scan)};
}

const KernelList scan_kernels([](const AddKernel& add) {
  for (const Scan scan : {Scan::sum, Scan::product}) {
    for (const DType compute : {DType::i64, DType::f64, DType::c128}) {
      for (const DType input : {DType::u8, compute}) add(scan_kernel(scan, input, compute));
    }
  }
});

/// Lines that are longer than a block can take are read twice, around a scan of their chunks' totals.
void launch_passes(Submission& submission, CUfunction kernel, ScanArguments arguments) {
  const std::int64_t lines = arguments.lines.size;
  // When lines interleave in memory, a warp takes as many neighbouring lines as it can.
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

template <>
Outcome run(const ScanPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.z).gpu;
  CUfunction kernel = gpu.kernel(scan_kernel(plan.scan, plan.x.dtype, plan.compute()));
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
  arguments.checker = submission.checker(Operands::non_finites);
  launch_passes(submission, kernel, arguments);
  return {submission.finish()};
}

}  // namespace opx::cuda
