#pragma once

/// @file
/// Ops that join arrays, or pick slices and elements from them. docs/guides/rearranging.md has examples.
///
/// These ops take every dtype of numbers, always copy, and never panic. `out` may overlap any operand.
/// `concatenate`, `stack` and `take` also take text, but then have no `out`.
///
/// `nonzero`, `extract` and `choose` return vectors in row-major order. On a GPU they wait for the device, to
/// learn the length.

#include <cstdint>
#include <optional>
#include <vector>

#include "opx/array.hpp"
#include "opx/condition.hpp"

namespace opx {

/// The options of `concatenate` and `stack`.
struct JoinOptions {
  /// The axis of the result along which the arrays follow one another.
  std::int64_t axis = 0;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axis, out)
};

/// The options of `take`.
struct TakeOptions {
  /// The axis that the indices refer to. By default they are row-major positions among all elements.
  std::optional<std::int64_t> axis{};
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Joins arrays end to end along an axis. They must have one dtype, and the same extents along the other
/// axes.
OPX_API Array concatenate(const std::vector<Array>& arrays, const JoinOptions& options = {},
                          Site site = Site::here());
/// Joins arrays of one dtype and shape along a new axis, which is `axis` of the result.
OPX_API Array stack(const std::vector<Array>& arrays, const JoinOptions& options = {},
                    Site site = Site::here());

/// Returns the slices of x at `indices`. In the result's shape, the shape of `indices` replaces `axis`.
///
/// The indices have any integer dtype, and negative ones count from the end. If any is out of range, a
/// `ShapeError` names the first, and nothing is written. On a GPU the call waits for that check.
OPX_API Array take(const Array& x, const Array& indices, const TakeOptions& options = {},
                   Site site = Site::here());

/// Returns a copy in C order of each `x.tad(i, axes)`, which needs at least one axis. There may be up to 2^22
/// copies. They share one buffer, which lives as long as any of them.
OPX_API std::vector<Array> tear(const Array& x, const Axes& axes, Site site = Site::here());

/// Returns the indices of the elements that aren't 0, as an `i64` vector for each axis. x must have at least
/// one axis. A NaN counts as nonzero.
OPX_API std::vector<Array> nonzero(const Array& x, Site site = Site::here());
/// Returns the elements of x at the positions where `mask` isn't 0. The mask has any dtype, and as many
/// elements as x.
OPX_API Array extract(const Array& mask, const Array& x, Site site = Site::here());
/// Returns the elements of a real x that meet the condition. This is ND4J's `choose`, not NumPy's. To compare
/// x with another array, give `extract` a mask.
OPX_API Array choose(const Array& x, const Condition& condition, Site site = Site::here());

}  // namespace opx
