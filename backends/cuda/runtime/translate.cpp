#include "backends/cuda/runtime/translate.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "support/arithmetic.hpp"

namespace opx::cuda {

Dimension dimension_of(const Axis& axis) {
  __extension__ using Wide = unsigned __int128;
  const auto extent = static_cast<std::uint64_t>(axis.extent);
  const std::uint64_t shift = std::bit_width(extent - 1);
  const Wide excess = (std::uint64_t{1} << shift) - extent;
  return {extent,
          static_cast<std::uint64_t>((excess << 64U) / extent + 1),
          shift,
          {axis.strides[x_slot], axis.strides[y_slot], axis.strides[w_slot], axis.strides[z_slot],
           axis.index_stride}};
}

std::int64_t threads_for(std::int64_t count, std::int64_t most) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::min(count, most))));
}

Axis in_pieces(const Axis& axis, std::int64_t piece) {
  Axis pieces{divide_up(axis.extent, piece), {}, 0};
  if (pieces.extent == 1) return pieces;
  for (std::size_t slot = 0; slot < slot_count; ++slot) pieces.strides[slot] = axis.strides[slot] * piece;
  pieces.index_stride = axis.index_stride * piece;
  return pieces;
}

Space space_of(Submission& submission, const Loop& loop, std::int64_t piece) {
  const Axis columns = in_pieces(innermost(loop), piece);
  const Axis rows = loop.rank > 1 ? loop.axes[1] : lone_axis;
  Space space{columns.extent * rows.extent, dimension_of(columns), dimension_of(rows), {}};
  std::vector<Dimension> outer;
  for (std::size_t axis = 2; axis < loop.rank; ++axis) {
    outer.push_back(dimension_of(loop.axes[axis]));
    space.size *= loop.axes[axis].extent;
  }
  submission.fill(space.outer, std::span<const Dimension>(outer));
  return space;
}

Runs runs_of(Submission& submission, const Loop& loop, std::int64_t packs, std::int64_t width,
             bool interleaved) {
  constexpr std::int64_t packs_in_a_cache_line = 8;
  const std::int64_t runs_in_a_row = divide_up(innermost(loop).extent, packs * width);
  const int crew_bits =
      interleaved ? std::bit_width(static_cast<unsigned>(std::min(runs_in_a_row, packs_in_a_cache_line) - 1))
                  : 0;
  Runs runs = spans_of(submission, loop, (packs * width) << crew_bits);
  runs.crew_bits = crew_bits;
  return runs;
}

Runs spans_of(Submission& submission, const Loop& loop, std::int64_t span) {
  const Axis row = innermost(loop);
  return {
      space_of(submission, loop, span),
      0,
      row.extent,
      {row.strides[x_slot], row.strides[y_slot], row.strides[w_slot], row.strides[z_slot], row.index_stride}};
}

Operand operand_of(Submission& submission, const View& view, Access access) {
  return {submission.use(view, access),
          view.buffer == nullptr && view.constant != nullptr ? view.constant->as<Bits>() : Bits{}};
}

IntervalSet condition_of(Submission& submission, const Intervals* condition) {
  IntervalSet set{};
  if (condition == nullptr) return set;
  std::vector<Interval> intervals;
  for (const std::int64_t* end = condition->ends.begin(); end != condition->ends.end(); end += 2)
    intervals.push_back({static_cast<std::uint64_t>(end[0]), static_cast<std::uint64_t>(end[1])});
  submission.fill(set.intervals, std::span<const Interval>(intervals));
  set.inverted = condition->inverted;
  return set;
}

}  // namespace opx::cuda
