#pragma once

// Indices have any integer dtype, and negative ones count from the end. One out of range is a `ShapeError`,
// and nothing is written. The operands may overlap in any way. `take` is in rearrange.hpp.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"
#include "opx/operands.hpp"

namespace opx {

struct TakeAlongAxisOptions {
  std::int64_t axis = -1;
  Array out{};
  OPX_FIELDS(axis, out)
};

struct PutAlongAxisOptions {
  std::int64_t axis = -1;
  OPX_FIELDS(axis)
};

struct ScatterAddOptions {
  /// By default, the indices are row-major positions among all elements.
  std::optional<std::int64_t> axis{};
  OPX_FIELDS(axis)
};

/// Picks from each line of x along `axis` the elements at that line's own indices. `indices` has x's rank,
/// and the two broadcast along the other axes.
OPX_API Array take_along_axis(const Array& x, const Array& indices, const TakeAlongAxisOptions& options = {},
                              Site site = Site::here());

/// Writes `values`, broadcast, into the elements of `target` that `take_along_axis` would read, and returns
/// `target`. Where a line's indices repeat, the last value wins.
OPX_API Array put_along_axis(const Array& target, const Array& indices, const Argument& values,
                             const PutAlongAxisOptions& options = {}, Site site = Site::here());

/// Adds `values`, broadcast, to the elements of `target` that `take` would read, and returns `target`. Where
/// indices repeat, all their values are added.
OPX_API Array scatter_add(const Array& target, const Array& indices, const Argument& values,
                          const ScatterAddOptions& options = {}, Site site = Site::here());

}  // namespace opx
