#pragma once

// From the parts of a plan to those of a kernel's arguments.

#include "backends/cuda/runtime/submission.hpp"

namespace opx::cuda {

/// Granlund and Montgomery's division by a constant: a GPU has no instruction that divides integers.
Dimension dimension_of(const Axis& axis);

/// The axis in pieces of `piece` elements; the last may be short.
Axis in_pieces(const Axis& axis, std::int64_t piece);

/// Stands in for an axis that a loop doesn't have.
inline constexpr Axis lone_axis{1, {}, 0};

inline Axis innermost(const Loop& loop) { return loop.rank > 0 ? loop.axes[0] : lone_axis; }

/// With the loop's innermost axis in pieces.
Space space_of(Submission& submission, const Loop& loop, std::int64_t piece);

/// In runs of `packs` packs of `width` elements. Unless `interleaved`, a run's packs follow each other.
Runs runs_of(Submission& submission, const Loop& loop, std::int64_t packs, std::int64_t width,
             bool interleaved);
/// The same, in spans of `span` elements.
Runs spans_of(Submission& submission, const Loop& loop, std::int64_t span);

Operand operand_of(Submission& submission, const View& view, Access access);
IntervalSet condition_of(Submission& submission, const Intervals* condition);

}  // namespace opx::cuda
