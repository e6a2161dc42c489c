// One thread normalises a whole row, so the bits don't depend on the number of threads.

#include <algorithm>
#include <array>

#include "backends/cpu/neural/kernels.hpp"
#include "backends/cpu/neural/tile_check.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/plans/layers.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t norm_tile_elements = 4096;
constexpr std::int64_t most_norm_tile_rows = 128;

/// `tiles` is the plan's loop over the rows, after `cut`.
Findings normalise_tiles(const NormPlan& plan, const Loop& tiles, const Cut& cut, Watch watch,
                         std::int64_t begin, std::int64_t end) {
  const DType compute = compute_dtype(plan.z.dtype);
  const std::int64_t columns = plan.along.extent;
  const auto tiled = [&](const View& view, Slot slot, Scratch kind) {
    return TiledOperand(view, {cut.whole.strides[slot], plan.along.strides[slot]}, compute, kind);
  };
  const auto whole_row = [&](const View& view, Slot slot, Scratch kind) {
    return view.buffer != nullptr ? tiled(view, slot, kind).read(0, {1, columns}).data : nullptr;
  };
  const std::byte* const gain = whole_row(plan.gain, y_slot, Scratch::y_tile);
  const std::byte* const bias = whole_row(plan.bias, w_slot, Scratch::w_tile);
  const auto entry = [&](const std::byte* row, std::int64_t column) {
    return if_not_finite(row != nullptr ? element_as_double(row + column * size_of(compute), compute) : 0);
  };
  TiledOperand x = tiled(plan.x, x_slot, Scratch::x_tile);
  const TiledOperand z = tiled(plan.z, z_slot, Scratch::z_tile);
  const auto normalise = layer_kernels(compute).normalise;
  std::array<double, most_norm_tile_rows> worst;

  Findings findings;
  Odometer place(tiles, begin);
  for (std::int64_t tile = begin; tile < end; ++tile, place.advance()) {
    const TileShape shape{cut.length_at(place), columns};
    const Tile target = z.target(place.offsets[z_slot], shape);
    normalise({x.read(place.offsets[x_slot], shape), gain, bias, target, shape.rows, columns, plan.centres,
               plan.epsilon, worst.data()});
    const Tile stored = z.commit(target, place.offsets[z_slot], shape);
    if (!watch.any()) continue;
    visit_non_finite_in(
        stored, shape, plan.z.dtype, [&](std::int64_t row, std::int64_t column, double value) {
          findings.add({place.index + row * cut.whole.index_stride + column,
                        value,
                        {if_not_finite(worst[row]), entry(gain, column), entry(bias, column)}},
                       watch);
        });
  }
  return findings;
}

}  // namespace

template <>
Outcome run(const NormPlan& plan, const RunOptions& options) {
  Loop tiles = plan.rows;
  Cut::ensure_axis(tiles, 0);
  // Rows that interleave in memory are gathered many at a time, so that each cache line is read once.
  const bool interleave =
      std::abs(plan.along.strides[x_slot]) > 1 || std::abs(plan.along.strides[z_slot]) > 1;
  const std::int64_t elements = interleave ? 16 * norm_tile_elements : norm_tile_elements;
  const Cut cut(tiles, 0, std::clamp<std::int64_t>(elements / plan.along.extent, 1, most_norm_tile_rows));
  const Team team(Team::worth(2 * plan.rows.size * plan.along.extent, options.threads));
  return {.findings = team.share(tiles.size, [&](std::int64_t begin, std::int64_t end) {
    return normalise_tiles(plan, tiles, cut, options.watch, begin, end);
  })};
}

}  // namespace opx::cpu
