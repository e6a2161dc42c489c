#include "backends/cpu/reduce/tiling.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/reduce/reducers.hpp"
#include "backends/cpu/runtime/threads.hpp"

namespace opx::cpu {
namespace {

/// An axis shorter than this doesn't fill enough vectors to be worth running along.
constexpr std::int64_t short_axis = 16;
/// A row that is used in place should be long, since the prefetcher starts afresh on each.
constexpr std::int64_t vectors_in_a_row = 16384;
/// A gathered block fits L1.
constexpr std::int64_t block_bytes = std::int64_t{16} << 10U;
/// A larger operand is taken to come from memory.
constexpr std::int64_t most_cached_bytes = std::int64_t{4} << 20U;
/// From this size, which is well beyond L2, few rows at a time pay for a kernel that can update its results.
constexpr std::int64_t most_cached_updated_bytes = std::int64_t{2} << 20U;
/// Rounding errors grow with a leaf's length.
constexpr std::int64_t most_blocks_in_a_leaf = 16;
/// Leaves are lengthened only while this many remain for the threads to share.
constexpr std::int64_t fewest_long_leaves = 8;
/// Panels are widened for long streams only while this many remain for the threads to share.
constexpr std::int64_t fewest_wide_panels = 32;
constexpr std::int64_t shortest_searched_bytes = 192;

/// Whether a condition on bools holds just for those that are true.
bool tests_truth(const Intervals& condition) {
  const auto holds = [&](std::int64_t value) {
    bool inside = false;
    for (std::size_t i = 0; i < condition.ends.size(); i += 2) {
      inside = inside || static_cast<std::uint8_t>(value - condition.ends[i]) <=
                             static_cast<std::uint8_t>(condition.ends[i + 1] - condition.ends[i]);
    }
    return inside != condition.inverted;
  };
  return holds(1) && !holds(0);
}

/// Along a long row of bools, an extreme is a search for a match, which can stop early. Elsewhere `any` and
/// `all` are extremes, which take one instruction for each vector.
Reducing as_run(const ReducePlan& plan) {
  constexpr std::int64_t shortest_searched = 256;
  static const Intervals& is_false = *new Intervals{{0, 0}};
  static const Intervals& is_true = *new Intervals{{0, 0}, true};
  if (plan.x.dtype != DType::boolean || plan.compute != DType::u8) return plan;
  const bool searches = plan.reduced.size >= shortest_searched &&
                        (plan.kept.rank == 0 || plan.kept.axes[0].strides[x_slot] != 1);
  switch (plan.reduction) {
    case Reduction::max: return {searches ? Reduction::any : Reduction::max, plan.compute, 0, &is_true};
    case Reduction::min: return {searches ? Reduction::all : Reduction::min, plan.compute, 0, &is_true};
    case Reduction::any:
    case Reduction::all:
      if (searches || !tests_truth(*plan.condition)) return plan;
      return {plan.reduction == Reduction::any ? Reduction::max : Reduction::min, plan.compute};
    case Reduction::argmax: return {plan.reduction, plan.compute, 0, &is_true};
    case Reduction::argmin: return {plan.reduction, plan.compute, 0, &is_false};
    default: return plan;
  }
}

bool are_all_true(const Partials& results, std::int64_t width) {
  return std::memchr(results.data, 0, static_cast<std::size_t>(width)) == nullptr;
}

bool are_all_false(const Partials& results, std::int64_t width) {
  return *results.data == std::byte{0} &&
         std::memcmp(results.data, results.data + 1, static_cast<std::size_t>(width - 1)) == 0;
}

Reducer find_reducer(const Reducing& plan, DType stored) {
  switch (plan.reduction) {
    case Reduction::var:
    case Reduction::stddev:
    case Reduction::norm2: return squares_reducer(plan.reduction, plan.compute);
    case Reduction::summation: return summation_reducer(plan.summation, plan.compute);
    default:
      if (counts_matches(plan.reduction) || finds_match(plan.reduction) ||
          (stored == DType::boolean && finds_extreme(plan.reduction)))
        return match_reducer(plan.reduction, plan.compute);
      return (finds_extreme(plan.reduction) ? index_reducer : fold_reducer)(plan.reduction, plan.compute);
  }
}

/// Whether the kernel has an `update` for the results of earlier blocks. See walk-inl.hpp.
bool can_update(const Reducing& reducing) {
  switch (reducing.reduction) {
    case Reduction::sum:
    case Reduction::mean:
    case Reduction::max:
    case Reduction::min:
    case Reduction::var:
    case Reduction::stddev:
    case Reduction::norm2: return dtypes::floats.has(reducing.compute);
    default: return false;
  }
}

/// Prefers distant rows, each of which is a stream to the prefetcher. Close ones would confuse it.
std::size_t farthest_axis(Loop& loop) {
  std::size_t axis = loop.rank - 1;
  while (axis > 0 && (loop.axes[axis].extent < short_axis / 2 || loop.axes[axis].strides[x_slot] == 0))
    --axis;
  return axis > 0 ? axis : main_axis(loop);
}

}  // namespace

std::size_t main_axis(Loop& loop) {
  Cut::ensure_axis(loop, 0);
  const auto* const best =
      std::max_element(loop.begin(), loop.end(), [](const Axis& left, const Axis& right) {
        return std::min(left.extent, short_axis) < std::min(right.extent, short_axis);
      });
  return static_cast<std::size_t>(best - loop.begin());
}

/// Each row of a block then follows that row of the block before, so a panel is read as a few long streams.
void ReductionTiling::interleave_blocks() {
  Axis& steps = blocks.axes[0];
  full_blocks = block.whole.extent - (block.piece - 1) * steps.extent;
  steps.strides = block.whole.strides;
  steps.index_stride = block.whole.index_stride;
  for (std::int64_t& stride : block.whole.strides) stride *= steps.extent;
  block.whole.index_stride *= steps.extent;
}

ReductionTiling::ReductionTiling(const ReducePlan& plan, bool x_is_computed)
    : reducing(as_run(plan)),
      reducer(find_reducer(reducing, plan.x.dtype)),
      stored(plan.x.dtype == DType::boolean ? DType::u8 : plan.x.dtype),
      panels(plan.kept),
      blocks(plan.reduced) {
  if (!gives_index(plan.reduction) && !plan.has_y()) axis_split = InnerAxisSplit::of(panels, blocks);
  const std::size_t kept_axis = axis_split.ways > 1 ? 0 : main_axis(panels);
  const std::size_t reduced_axis = axis_split.ways > 1 ? farthest_axis(blocks) : main_axis(blocks);
  const Axis kept = panels.axes[kept_axis];
  const Axis reduced = blocks.axes[reduced_axis];
  const std::int64_t kept_step = std::abs(kept.strides[x_slot]);
  const std::int64_t reduced_step = std::abs(reduced.strides[x_slot]);
  const bool kept_is_inner = kept_step != 0 && (reduced_step == 0 || kept_step < reduced_step);
  const bool some_short =
      kept.extent < (kept_is_inner ? short_axis / 2 : short_axis) || reduced.extent < short_axis;
  along = some_short ? reduced.extent >= kept.extent || reduced.extent >= short_axis : !kept_is_inner;
  const std::int64_t area = block_bytes / size_of(plan.compute);
  const auto serves_directly = [&](const Axis& axis) {
    return stored == plan.compute && axis.strides[x_slot] == 1 &&
           (!plan.has_y() || axis.strides[y_slot] == 1);
  };
  const bool finds_best_key = finds_extreme(plan.reduction) && plan.x.dtype != DType::boolean;
  if (finds_best_key) {
    // Searching a short row for its extreme takes branches that can't be predicted, so it is transposed.
    const std::int64_t size = size_of(plan.compute);
    if (!some_short && size >= 4 && reduced.extent * size < shortest_searched_bytes) along = false;
  } else if (dtypes::floats.has(stored) && serves_directly(reduced)) {
    // A row that fills a vector is quicker to fold in place than to transpose.
    if (reduced.extent >= std::max(reducer.lanes, max_record_fields + 1)) along = true;
  }

  const std::int64_t elements = plan.kept.size * plan.reduced.size;
  const bool is_in_memory =
      elements * size_of(stored) > (can_update(reducing) ? most_cached_updated_bytes : most_cached_bytes);
  // Rows that come from memory are each a stream to the prefetcher, and rows far apart may share a cache set.
  const auto rows_across = [&](std::int64_t columns) {
    const bool are_distant = is_in_memory || reduced_step * size_of(stored) % 1024 == 0;
    const std::int64_t fewest = are_distant                        ? distant_rows
                                : reduced.extent > max_rows_across ? max_rows_across / 2
                                                                   : max_rows_across;
    return std::clamp(area / columns, fewest, max_rows_across);
  };
  std::int64_t length = 0;
  std::int64_t width = 0;
  if (axis_split.ways > 1) {
    along = false;
    width = std::min(kept.extent, widest_panel / axis_split.ways);
    length = rows_across(width * axis_split.ways);
  } else if (along) {
    // Interleaved TADs are taken together, so that memory is read once.
    const std::int64_t together = kept_is_inner ? kept.extent : 1;
    const bool direct = serves_directly(reduced);
    length = std::min(reduced.extent, vectors_in_a_row * reducer.lanes);
    if (!direct) length = std::min(length, round_up(area / together, max_vector_bytes));
    width = std::max(together, (direct ? Team::least_share : area) / length);
    if (direct && !x_is_computed && (plan.reduction == Reduction::sum || plan.reduction == Reduction::mean)) {
      const std::int64_t share = std::min(elements / fewest_wide_panels, 8 * least_streamed_elements);
      if (share >= least_streamed_elements && length < least_streamed_elements / row_streams)
        width = std::max(width, round_up(divide_up(share, length), row_streams));
    }
    width = std::min(width, std::max(together, widest_panel));
  } else {
    const bool direct = serves_directly(kept);
    length = std::min(reduced.extent, kept_is_inner ? rows_across(kept.extent) : max_rows_across);
    // Memory wants long runs more than a converted block needs L1.
    width = kept.strides[x_slot] == 1 ? widest_panel
                                      : std::min(widest_panel, round_up(area / length, max_vector_bytes));
    if (!direct) width = std::min(width, widest_panel / 4);
  }
  block = Cut(blocks, reduced_axis, length);
  is_records = reducer.across_records != nullptr && !along && axis_split.ways == 1 &&
               serves_directly(reduced) && reduced.extent <= max_record_fields && reduced.extent > 1 &&
               kept.strides[x_slot] == reduced.extent &&
               (!plan.has_y() || kept.strides[y_slot] == reduced.extent);
  reduces_into_z = blocks.size == 1 && axis_split.ways == 1 && reducer.planes == 1 &&
                   reducer.finish == nullptr && reducer.answer == plan.z.dtype && kept.strides[z_slot] == 1;
  const std::int64_t columns = std::min(width, kept.extent) * axis_split.ways;
  plane_bytes = round_up(columns, max_vector_bytes) * 8 + max_vector_bytes;
  if (is_records && reduces_into_z && !x_is_computed) {  // Such a panel needs no planes.
    const std::int64_t share = std::min(kept.extent / fewest_wide_panels, least_streamed_elements);
    width = std::max(width, round_up(share, widest_panel));
  }
  panel = Cut(panels, kept_axis, width);

  const bool has_distant_rows = !along && length == distant_rows;
  const bool rows_adjoin = reduced_axis == 0 && reduced_step != 0 && reduced_step <= 2 * columns;
  // A search for a match stops at the first block that has one, so its blocks stay in order.
  if (has_distant_rows && is_in_memory && rows_adjoin && reduced.extent >= distant_rows * distant_rows &&
      (finds_best_key || !gives_index(plan.reduction)))
    interleave_blocks();
  updates_in_place = finds_best_key && !along && blocks.rank == 1;
  if (has_distant_rows && can_update(reducing)) {
    const std::int64_t share =
        std::clamp<std::int64_t>(panels.size * blocks.size / fewest_long_leaves, 1, most_blocks_in_a_leaf);
    // A thread's share of the blocks is a power of two too, and so is whole leaves.
    leaf_blocks = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(share)));
  }
  if (updates_in_place) leaf_blocks = blocks.size;
  if (plan.x.dtype == DType::boolean && reducing.compute == DType::u8) {
    if (reducing.reduction == Reduction::max) reducer.is_settled = are_all_true;
    if (reducing.reduction == Reduction::min) reducer.is_settled = are_all_false;
  }
  // Later blocks may have earlier positions, unless the TAD is one line.
  if (gives_index(plan.reduction) && blocks.rank > 1) reducer.is_settled = nullptr;
}

}  // namespace opx::cpu
