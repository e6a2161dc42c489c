#pragma once

/// @file
/// Ops that read or write elements at given indices. `take` is in `rearrange.hpp`, and
/// docs/guides/rearranging.md has examples.
///
/// Indices have any integer dtype, and negative ones count from the end. An index out of range is a
/// `ShapeError`, and nothing is written. On a GPU the call waits for that check. The operands may overlap in
/// any way.
///
/// A line is the elements along `axis`, with the other indices fixed: for a matrix and the last axis, a row.

#include <cstdint>
#include <optional>

#include "opx/array.hpp"
#include "opx/operands.hpp"

namespace opx {

/// The options of `take_along_axis`.
struct TakeAlongAxisOptions {
  /// The axis that the indices refer to.
  std::int64_t axis = -1;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axis, out)
};

/// The options of `put_along_axis`.
struct PutAlongAxisOptions {
  /// The axis that the indices refer to.
  std::int64_t axis = -1;
  OPX_FIELDS(axis)
};

/// The options of `scatter_add`.
struct ScatterAddOptions {
  /// The axis that the indices refer to. By default they are row-major positions among all elements.
  std::optional<std::int64_t> axis{};
  OPX_FIELDS(axis)
};

/// Picks from each line of x along `axis` the elements at that line's own indices. `indices` has x's rank,
/// and the two broadcast along the other axes.
OPX_API Array take_along_axis(const Array& x, const Array& indices, const TakeAlongAxisOptions& options = {},
                              Site site = Site::here());

/// Writes `values` into the elements of `target` that `take_along_axis` would read, and returns `target`.
/// `indices` broadcasts to `target` along the other axes. `values` is a number, or an array that broadcasts
/// to the shape of what would be read.
///
/// Where a line's indices repeat, the last value wins, on every device. On a GPU, more than 64 indices in a
/// line take 8 bytes of memory for each element of `target`.
OPX_API Array put_along_axis(const Array& target, const Array& indices, const Argument& values,
                             const PutAlongAxisOptions& options = {}, Site site = Site::here());

/// Adds `values` to the elements of `target` that `take` would read, and returns `target`. Where indices
/// repeat, all their values are added, as by NumPy's `add.at`. `values` is a number, or an array that
/// broadcasts to the shape of what would be read. The op takes integers and real floats.
///
/// The result has the same bits on any thread count and in every run. Its error doesn't grow with the number
/// of values that meet in an element, and no sum overflows on the way to a result that fits. The op can panic
/// for the elements that get a value. The dump of such a panic holds `target` as it was after the op.
///
/// - The CPU adds floats in `f64`, with Kahan's compensation if the dtype is `f64`. Single `f32` and `f64`
///   elements that get at most 64 values may add them in their own dtype. Each thread takes up to 160 bytes
///   of memory for each index.
/// - A GPU adds floats in fixed point with integer atomics, so their order doesn't matter. It takes up to 32
///   bytes for each value or for each element of `target`, whichever are fewer, and 8 bytes for each position
///   along `axis`.
OPX_API Array scatter_add(const Array& target, const Array& indices, const Argument& values,
                          const ScatterAddOptions& options = {}, Site site = Site::here());

}  // namespace opx
