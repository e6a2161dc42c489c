#include <algorithm>
#include <cstdlib>

#include "backends/backend.hpp"
#include "backends/cuda/runtime/compile/op_kernels.hpp"
#include "backends/cuda/runtime/translate.hpp"
#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

/// With a shorter side, most of a tile's threads would idle, and the caches merge the reads anyway.
constexpr std::int64_t least_tiled_extent = 16;

/// Fills in every field except `runs`.
MapArguments arguments_of(Submission& submission, const MapPlan& plan) {
  MapArguments arguments{};
  for (std::size_t slot = 0; slot < plan.inputs; ++slot)
    arguments.operands[slot] = operand_of(submission, plan.views[slot], Access::read);
  arguments.operands[z_slot] = operand_of(submission, plan.views[z_slot],
                                          plan.kind == MapKind::inspect ? Access::read : Access::write);
  arguments.formula = place_in_family(plan.formula);
  arguments.has_wide_numbers = plan.has_wide_numbers;
  for (std::size_t i = 0; plan.parameters != nullptr && i < plan.parameters->size(); ++i)
    arguments.parameters[i] = (*plan.parameters)[i].as<Bits>();
  arguments.first_index = plan.loop.first_index;
  arguments.condition = condition_of(submission, plan.condition);
  arguments.checker = submission.checker(plan.inputs == 0   ? Operands::non_finites
                                         : plan.inputs == 1 ? Operands::x
                                                            : Operands::x_and_y);
  return arguments;
}

void launch_packs(Submission& submission, CUfunction kernel, const MapPlan& plan) {
  const std::int64_t widest = std::max(size_of(plan.views[x_slot].dtype), size_of(plan.views[z_slot].dtype));
  MapArguments arguments = arguments_of(submission, plan);
  const Runs& runs = arguments.runs =
      runs_of(submission, plan.loop, packs_in_a_map_run(static_cast<int>(widest)), pack_bytes / widest, true);
  submission.launch(kernel, divide_up(runs.spans.size << runs.crew_bits, block_threads), arguments);
}

void launch_tiles(Submission& submission, CUfunction kernel, const MapPlan& plan, std::size_t row_axis) {
  const Axis columns = plan.loop.axes[0];
  const Axis rows = plan.loop.axes[row_axis];
  TransposeArguments arguments{
      arguments_of(submission, plan),
      rows.extent,
      {rows.strides[x_slot], rows.strides[y_slot], 0, rows.strides[z_slot], rows.index_stride},
      {}};
  for (const Slot slot : {x_slot, y_slot}) {
    arguments.turned[slot] =
        rows.strides[slot] != 0 && std::abs(rows.strides[slot]) < std::abs(columns.strides[slot]);
  }
  Loop tiles = plan.loop;
  tiles.axes[row_axis] = plan.loop.axes[1];
  tiles.axes[1] = in_pieces(rows, tile_rows);
  arguments.map.runs = spans_of(submission, tiles, tile_columns);
  submission.launch(kernel, arguments.map.runs.spans.size, arguments);
}

}  // namespace

template <>
Outcome run(const MapPlan& plan, const RunOptions& options) {
  const std::size_t row_axis = transposed_axis(plan.loop);
  const DType input = plan.views[x_slot].dtype;
  const DType result = plan.views[z_slot].dtype;
  const bool tiled =
      row_axis != 0 && can_transpose(plan, input, result) &&
      std::min(plan.loop.axes[0].extent, plan.loop.axes[row_axis].extent) >= least_tiled_extent;
  Gpu& gpu = GpuBuffer::of(plan.views[z_slot]).gpu;
  CUfunction kernel = gpu.kernel(map_kernel(plan, input, result, tiled));
  Submission submission(gpu, options);
  if (tiled) {
    launch_tiles(submission, kernel, plan, row_axis);
  } else {
    launch_packs(submission, kernel, plan);
  }
  return {submission.finish()};
}

}  // namespace opx::cuda
