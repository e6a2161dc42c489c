#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "opx/array.hpp"
#include "opx/dims.hpp"

namespace opx {

inline constexpr std::size_t max_rank = 32;

/// A set of axes: bit i stands for axis i.
using AxisMask = std::uint32_t;

constexpr bool has_axis(AxisMask mask, std::size_t axis) { return ((mask >> axis) & 1U) != 0; }

/// ND4J's order, derived from the strides. `either` conflicts with nothing.
enum class StrideOrder : std::uint8_t { either, c, f };

struct RowMajor {};
struct Transposed {};

/// A shape and its strides, with the facts that every op asks about worked out once.
struct Layout {
  /// The shape must have passed `shape_problem`.
  Layout(Dims extents, Dims steps);

  // The other constructors are quicker ways to what that one would give.

  /// Makes a layout with no gaps.
  Layout(const Dims& extents, Order dense_order);
  /// These three make one of rank 0, 1 or 2. It must have elements.
  explicit Layout(RowMajor /*tag*/) {}
  Layout(RowMajor /*tag*/, std::int64_t length)
      : shape{length}, strides{1}, size(length), highest(length - 1) {}
  Layout(RowMajor /*tag*/, std::int64_t rows, std::int64_t columns)
      : shape{rows, columns},
        strides{columns, 1},
        size(rows * columns),
        highest(size - 1),
        order(columns > 1 ? StrideOrder::c : StrideOrder::either) {}
  /// `matrix` has rank 2.
  Layout(Transposed /*tag*/, const Layout& matrix);

  [[nodiscard]] std::size_t rank() const { return shape.size(); }

  Dims shape;
  Dims strides;
  std::int64_t size = 1;
  std::int64_t ews = 1;
  /// The least and greatest offset of an element from element 0.
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  StrideOrder order = StrideOrder::either;
  /// The layout is row-major, with no gaps.
  bool dense_c = true;
};

Layout dense_layout(const Dims& shape, Order order);

/// Returns a layout with no gaps whose axes keep their order in memory. Nonzero strides become positive.
Layout compact_layout(const Layout& layout);

/// Returns what is wrong with a shape, if anything: its rank, a negative extent, or too many elements.
std::optional<std::string> shape_problem(const Dims& shape);

/// Returns what is wrong, if anything, with the strides that the caller gave for a valid shape.
std::optional<std::string> strides_problem(const Dims& shape, const Dims& strides);

/// Counts a negative axis or index from the end. Returns nothing if it is out of range.
std::optional<std::size_t> wrap_index(std::int64_t index, std::size_t count);

/// Returns nothing if an axis is out of range; `axes_problem` then gives the error text.
OPX_API std::optional<AxisMask> axis_mask(const Axes& axes, std::size_t rank);
OPX_API Dims reduced_shape(const Dims& shape, AxisMask axes, bool keep_dims);
std::string axes_problem(const Dims& axes, std::size_t rank);

/// Returns the layout of one TAD, which has the parent's extents and strides at `axes`.
Layout tad_layout(const Layout& parent, AxisMask axes);

/// Returns the common shape by NumPy's rule, or nothing if the two don't broadcast.
std::optional<Dims> broadcast_shapes(const Dims& left, const Dims& right);

/// The step that `layout` takes along `axis` when it is broadcast to `rank` axes.
inline std::int64_t broadcast_stride(const Layout& layout, std::size_t axis, std::size_t rank) {
  if (axis + layout.rank() < rank) return 0;
  const std::size_t own = axis + layout.rank() - rank;
  return layout.shape[own] == 1 ? 0 : layout.strides[own];
}

/// The strides that give `layout`'s elements, in row-major order, a new shape of the same size, if any do.
std::optional<Dims> reshaped_strides(const Layout& layout, const Dims& shape);

/// Whether two indices lead to one element.
bool overlaps_itself(const Layout& layout);

/// The index of the element at a row-major position.
Dims unravel(std::int64_t position, const Dims& shape);

}  // namespace opx
