#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "array/elements/convert.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// Returns the value as a `BadElement` holds an operand's: only if it is a NaN or Inf.
inline std::optional<double> if_not_finite(double value) {
  return std::isfinite(value) ? std::nullopt : std::optional(value);
}

/// Calls `visit(row, column, value)` for each NaN and Inf of a tile.
template <class Visitor>
void visit_non_finite_in(Tile tile, const TileShape& shape, DType dtype, const Visitor& visit) {
  if (tile.pitch == shape.columns && !has_nonfinite(tile.data, shape.rows * shape.columns, dtype)) return;
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    const std::byte* const first = tile.data + row * tile.pitch * size_of(dtype);
    if (!has_nonfinite(first, shape.columns, dtype)) continue;
    for (std::int64_t column = 0; column < shape.columns; ++column) {
      const double value = element_as_double(first + column * size_of(dtype), dtype);
      if (!std::isfinite(value)) visit(row, column, value);
    }
  }
}

}  // namespace opx::cpu
