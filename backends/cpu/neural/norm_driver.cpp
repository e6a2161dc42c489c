// One thread normalises a whole row, so the bits don't depend on the number of threads.

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/neural/norm_kernels.hpp"
#include "backends/cpu/neural/row_streaming.hpp"
#include "backends/cpu/neural/tile_check.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/plans/layers.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t norm_tile_elements = 4096;
constexpr std::int64_t most_norm_tile_rows = 256;

/// Returns the greatest magnitude in a gain or a bias, which is NaN if it has one.
double greatest_entry(const double* row, std::int64_t columns) {
  if (row == nullptr) return 0;
  const Reducer reducer = fold_reducer(Reduction::norm_max, DType::f64);
  const auto* const x = reinterpret_cast<const std::byte*>(row);
  double greatest = 0;
  reducer.along({x, 0, 1, columns, 0, 1, nullptr, x, 0}, {reinterpret_cast<std::byte*>(&greatest), 0, 0});
  return greatest;
}

/// `tiles` is the plan's loop over the rows, after `cut`.
Findings normalise_tiles(const NormPlan& plan, const Loop& tiles, const Cut& cut, Watch watch,
                         std::int64_t begin, std::int64_t end) {
  const DType compute = compute_dtype(plan.z.dtype);
  const std::int64_t columns = plan.along.extent;
  const auto tiled = [&](const View& view, Slot slot, Scratch kind) {
    return TiledOperand(view, {cut.whole.strides[slot], plan.along.strides[slot]}, compute, kind);
  };
  const auto whole_row = [&](const View& view, Slot slot, Scratch kind, double if_absent) {
    const TileShape shape{1, columns, false, max_vector_bytes / sizeof(double)};
    if (view.buffer != nullptr)
      return reinterpret_cast<double*>(
          TiledOperand(view, {columns, plan.along.strides[slot]}, DType::f64, kind).read(0, shape).data);
    auto* const row =
        reinterpret_cast<double*>(scratch(kind, columns * std::int64_t{sizeof(double)} + max_vector_bytes));
    std::fill_n(row, columns, if_absent);
    return row;
  };
  const double* const gain = whole_row(plan.gain, y_slot, Scratch::y_tile, 1);
  const double* const bias = plan.centres ? whole_row(plan.bias, w_slot, Scratch::w_tile, -0.0) : nullptr;
  const auto entry = [](const double* row, std::int64_t column) {
    return if_not_finite(row != nullptr ? row[column] : 0);
  };
  // An ordinary row with an ordinary gain and bias can't give a NaN or Inf, so its results aren't read again.
  // A few rows are quicker to read than the gain and the bias are.
  const auto bound = [&] {
    return std::sqrt(static_cast<double>(columns)) * greatest_entry(gain, columns) +
           greatest_entry(bias, columns);
  };
  const bool may_overflow =
      watch.any() && (plan.rows.size < 8 || !(bound() < (plan.z.dtype == DType::f16 ? 6e4 : 1e38)));
  TiledOperand x = tiled(plan.x, x_slot, Scratch::x_tile);
  const TiledOperand z = tiled(plan.z, z_slot, Scratch::z_tile);
  const bool streams = streams_rows(plan.x, plan.z, plan.along, plan.rows);
  const Normaliser normalise = norm_kernel(compute);
  std::array<double, most_norm_tile_rows> worst;

  Findings findings;
  Odometer place(tiles, begin);
  for (std::int64_t tile = begin; tile < end; ++tile, place.advance()) {
    const TileShape shape{cut.length_at(place), columns};
    const Tile target = z.target(place.offsets[z_slot], shape);
    const bool is_bounded = normalise({x.read(place.offsets[x_slot], shape), gain, bias, target, shape.rows,
                                       columns, plan.centres, plan.epsilon, streams, worst.data()});
    const Tile stored = z.commit(target, place.offsets[z_slot], shape);
    if (!watch.any() || (is_bounded && !may_overflow)) continue;
    visit_non_finite_in(
        stored, shape, plan.z.dtype, [&](std::int64_t row, std::int64_t column, double value) {
          findings.add({place.index + row * cut.whole.index_stride + column,
                        value,
                        {if_not_finite(worst[row]), entry(gain, column), entry(bias, column)}},
                       watch);
        });
  }
  if (streams) hwy::FlushStream();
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
