#include "backends/cpu/reduce/small_reduction.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/reduce/partial_tree.hpp"
#include "backends/cpu/reduce/reducers.hpp"
#include "backends/cpu/reduce/tiling.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/process/lifetime.hpp"

namespace opx::cpu {
namespace {

/// All that a small reduction's tiling depends on.
struct SmallTilingKey {
  /// Only tests change the instruction set.
  const char* target = nullptr;
  std::int64_t tads = 0;
  std::int64_t length = 0;
  std::int64_t ddof = 0;
  double parameter = 0;
  FormulaId summation = 0;
  Reduction reduction = Reduction::sum;
  DType dtype = DType::f32;
  DType result = DType::f32;
  bool tads_are_rows = false;
  bool has_y = false;
  bool skips_nan = false;

  friend bool operator==(const SmallTilingKey&, const SmallTilingKey&) = default;
};

/// The part of a `ReductionTiling` that one panel needs if its kernel reads the operands where they lie.
struct SmallTiling {
  SmallTilingKey key;
  /// It is null for any other tiling.
  Reducer::BlockKernel kernel = nullptr;
  Reducer reducer{};
  Reducing reducing;
  std::int64_t block_length = 0;
  std::int64_t pitch = 0;
  std::int64_t plane_bytes = 0;
  std::int64_t partials_bytes = 0;
  bool along = false;
  bool reduces_into_z = false;
};

using SmallTilings = std::array<SmallTiling, 64>;

[[gnu::noinline]] void choose_small_tiling(const Reducing& reducing, SmallTiling& small) {
  const SmallTilingKey& key = small.key;
  const std::int64_t tad_step = key.tads_are_rows ? key.length : 1;
  const std::int64_t step = key.tads_are_rows ? 1 : key.tads;
  Buffer unread(nullptr, Device::cpu());
  ReducePlan plan;
  static_cast<Reducing&>(plan) = reducing;
  plan.condition = nullptr;
  plan.x = View(&unread, 0, key.dtype);
  if (key.has_y) plan.y = plan.x;
  plan.z = View(&unread, 0, key.result);
  plan.kept.add({key.tads, {tad_step, key.has_y ? tad_step : 0, 0, 1}, 1});
  plan.reduced.add({key.length, {step, key.has_y ? step : 0, 0, 0}, 1});

  const ReductionTiling tiling(plan);
  const Reducer& reducer = tiling.reducer;
  if (tiling.panels.size != 1 || tiling.axis_split.ways != 1) return;
  // Here each block is a leaf of the tree, and follows the one before it.
  if (tiling.leaf_blocks > 1 || tiling.full_blocks != 0) return;
  const std::int64_t last_length = key.length - (tiling.blocks.size - 1) * tiling.block.piece;
  if ((tiling.along ? last_length : key.tads) < reducer.lanes) return;
  if (tiling.along != key.tads_are_rows && !tiling.is_records) return;
  small.kernel = tiling.is_records ? reducer.across_records : tiling.along ? reducer.along : reducer.across;
  small.reducer = reducer;
  small.reducing = tiling.reducing;
  small.block_length = tiling.block.piece;
  small.pitch = (tiling.along ? tiling.panel : tiling.block).whole.strides[x_slot];
  small.plane_bytes = tiling.plane_bytes;
  small.partials_bytes = Tree::depth(tiling.blocks.size) * reducer.planes * tiling.plane_bytes;
  small.along = tiling.along;
  small.reduces_into_z = tiling.reduces_into_z;
}

const SmallTiling& small_tiling_of(const Reducing& reducing, const SmallReduction& reduction) {
  const SmallTilingKey key{.target = target_name(),
                           .tads = reduction.tads,
                           .length = reduction.length,
                           .ddof = reducing.ddof,
                           .parameter = reducing.parameter,
                           .summation = reducing.summation,
                           .reduction = reducing.reduction,
                           .dtype = reduction.dtype,
                           .result = reduction.result,
                           .tads_are_rows = reduction.tads_are_rows,
                           .has_y = reduction.y != nullptr,
                           .skips_nan = reducing.skips_nan};
  const auto mixed = static_cast<std::uint64_t>(key.length << 32 | key.tads << 15 | key.summation << 5) ^
                     static_cast<std::uint64_t>(key.reduction);
  SmallTiling& small = PerThread<SmallTilings>::get()[mixed * 0x9E3779B97F4A7C15U >> 58U];
  if (small.key != key) [[unlikely]] {
    small.kernel = nullptr;
    small.key = key;
    choose_small_tiling(reducing, small);
  }
  return small;
}

}  // namespace

[[gnu::hot]] bool try_small_reduction(const Reducing& reducing, const SmallReduction& reduction, bool watch) {
  const auto [dtype, result, tads_are_rows, x, given_y, z, tads, length] = reduction;
  if (dtype != reducing.compute || length < 2 || tads * length > max_small_reduction ||
      counts_matches(reducing.reduction) || finds_match(reducing.reduction))
    return false;
  const SmallTiling& tiling = small_tiling_of(reducing, reduction);
  if (tiling.kernel == nullptr) return false;

  const Reducer& reducer = tiling.reducer;
  const std::byte* const y = given_y != nullptr ? given_y : x;
  const std::int64_t step_bytes = (tads_are_rows ? 1 : tads) * size_of(dtype);
  Tree tree(reducer,
            tiling.reduces_into_z
                ? Partials{z, 0, 0}
                : Partials{scratch(Scratch::partials, tiling.partials_bytes), tiling.plane_bytes, 0},
            tads);
  bool is_trusted = false;
  for (std::int64_t first = 0; first < length; first += tiling.block_length) {
    const std::int64_t count = std::min(tiling.block_length, length - first);
    tiling.kernel({x + first * step_bytes, tiling.pitch, tiling.along ? tads : count,
                   tiling.along ? count : tads, first, 1, &tiling.reducing, y + first * step_bytes,
                   tiling.pitch, tree.largest(), count == length ? &is_trusted : nullptr},
                  tree.next());
    tree.push(count);
  }
  const Partials results = tree.root();
  if (reducer.next_suspect != nullptr && !is_trusted && reducer.next_suspect(results, 0, tads) < tads)
    return false;
  if (reducer.finish != nullptr) reducer.finish(results, tads, reducing);
  if (reducer.answer != result) {
    cast_kernel(reducer.answer, result)({.x = results.data, .z = z, .count = tads});
  } else if (results.data != z) {
    std::memcpy(z, results.data, static_cast<std::size_t>(tads * size_of(result)));
  }
  return !watch || !has_nonfinite(z, tads, result);
}

bool try_small_reduction(const ReducePlan& plan, bool watch) {
  if (plan.kept.rank > 1 || plan.reduced.rank != 1 || plan.reduced.first_index != 0) return false;
  const std::int64_t tads = plan.kept.size;
  const std::int64_t length = plan.reduced.size;
  const Axis& line = plan.reduced.axes[0];
  const bool tads_are_rows = line.strides[x_slot] == 1;
  const auto steps_by = [&](const Axis& axis, std::int64_t step) {
    return axis.strides[x_slot] == step && (!plan.has_y() || axis.strides[y_slot] == step);
  };
  if (!steps_by(line, tads_are_rows ? 1 : tads) || line.index_stride != 1) return false;
  if (plan.kept.rank == 1 &&
      (!steps_by(plan.kept.axes[0], tads_are_rows ? length : 1) || plan.kept.axes[0].strides[z_slot] != 1))
    return false;
  return try_small_reduction(plan,
                             {plan.x.dtype, plan.z.dtype, tads_are_rows, address_of(plan.x),
                              plan.has_y() ? address_of(plan.y) : nullptr, address_of(plan.z), tads, length},
                             watch);
}

}  // namespace opx::cpu
