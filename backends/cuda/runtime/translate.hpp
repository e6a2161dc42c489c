#pragma once

// These functions translate the parts of a plan into those of a kernel's arguments.

#include "backends/cuda/runtime/submission.hpp"

namespace opx::cuda {

/// Prepares Granlund and Montgomery's division by a constant, since a GPU has no integer divide instruction.
Dimension dimension_of(const Axis& axis);

/// Rounds `count` up to a power of two, up to a limit of `most`, itself a power of two.
std::int64_t threads_for(std::int64_t count, std::int64_t most);

/// Cuts the axis into pieces of `piece` elements; the last may be short.
Axis in_pieces(const Axis& axis, std::int64_t piece);

/// This takes the place of an axis that a loop doesn't have.
inline constexpr Axis lone_axis{1, {}, 0};

inline Axis innermost(const Loop& loop) { return loop.rank > 0 ? loop.axes[0] : lone_axis; }

/// Returns the loop's space, with its innermost axis cut into pieces of `piece` elements.
Space space_of(Submission& submission, const Loop& loop, std::int64_t piece);

/// Cuts the loop into runs of `packs` packs of `width` elements. Unless `interleaved`, a run is contiguous.
Runs runs_of(Submission& submission, const Loop& loop, std::int64_t packs, std::int64_t width,
             bool interleaved);
/// Cuts the loop into spans of `span` elements.
Runs spans_of(Submission& submission, const Loop& loop, std::int64_t span);

Operand operand_of(Submission& submission, const View& view, Access access);
IntervalSet condition_of(Submission& submission, const Intervals* condition);

}  // namespace opx::cuda
