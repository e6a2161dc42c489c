#pragma once

// These ops move elements without changing them. They take every dtype, always copy, and never panic. `out`
// may overlap anything. `concatenate`, `stack` and `take` also take text, with no `out`.

#include <cstdint>
#include <optional>
#include <vector>

#include "opx/array.hpp"
#include "opx/condition.hpp"

namespace opx {

struct JoinOptions {
  std::int64_t axis = 0;
  Array out{};
  OPX_FIELDS(axis, out)
};

struct TakeOptions {
  /// By default, the indices are row-major positions among all elements.
  std::optional<std::int64_t> axis{};
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Joins arrays end to end along an axis. They have one dtype, and the same extents along the other axes.
OPX_API Array concatenate(const std::vector<Array>& arrays, const JoinOptions& options = {},
                          Site site = Site::here());
/// Joins arrays of one dtype and shape along a new axis, which is `axis` of the result.
OPX_API Array stack(const std::vector<Array>& arrays, const JoinOptions& options = {},
                    Site site = Site::here());

/// Returns the slices of x at `indices`, whose shape replaces `axis`. The indices have any integer dtype, and
/// negative ones count from the end. One out of range is a `ShapeError`.
OPX_API Array take(const Array& x, const Array& indices, const TakeOptions& options = {},
                   Site site = Site::here());

/// A copy of each `x.tad(i, axes)`, in C order. There may be up to 2^22, and they lie side by side in one
/// buffer, which lives as long as any of them.
OPX_API std::vector<Array> tear(const Array& x, const Axes& axes, Site site = Site::here());

// These give vectors, in row-major order. On a GPU they wait, to learn the length.

/// For each axis, the `i64` indices of the elements that aren't 0. A NaN counts as nonzero.
OPX_API std::vector<Array> nonzero(const Array& x, Site site = Site::here());
/// The elements of x at the positions where `mask`, which has as many and any dtype, isn't 0.
OPX_API Array extract(const Array& mask, const Array& x, Site site = Site::here());
/// The elements of a real x that meet the condition, as in ND4J. NumPy's `choose` is another op.
OPX_API Array choose(const Array& x, const Condition& condition, Site site = Site::here());

}  // namespace opx
