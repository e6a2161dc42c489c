#include "backends/cpu/map/small_map.hpp"

#include "backends/cpu/map/arithmetic.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

bool is_one_element(const SmallMapInput& input) {
  return input.strides.row == 0 && input.strides.column == 0;
}

/// Returns the input as one span, and gathers it if need be.
const std::byte* span_of_input(const SmallMap& map, const SmallMapInput& input, Scratch kind) {
  const bool is_dense =
      (map.columns == 1 || input.strides.column == 1) && (map.rows == 1 || input.strides.row == map.columns);
  if (input.data == nullptr || is_dense || is_one_element(input)) return input.data;
  const std::int64_t size = size_of(map.dtype);
  std::byte* const gathered = scratch(kind, map.rows * map.columns * size);
  copy_block(input.data, input.strides, gathered, {map.columns, 1}, map.rows, map.columns, size);
  return gathered;
}

RowsKernel small_rows_kernel(const SmallMap& map) {
  const std::int64_t x_step = map.x.strides.column;
  const std::int64_t y_step = map.y.strides.column;
  const bool suits = (x_step == 1 && (y_step == 0 || y_step == 1)) || (x_step == 0 && y_step == 1);
  if (!suits || map.y.data == nullptr || map.columns * size_of(map.dtype) < least_row_bytes) return nullptr;
  return rows_kernel(map.formula, map.dtype, x_step == 0, y_step == 0);
}

}  // namespace

bool try_small_map(const SmallMap& map) {
  if (const RowsKernel kernel = small_rows_kernel(map)) {
    return kernel({map.x.data, map.y.data, map.z, map.x.strides.row, map.y.strides.row, map.columns, map.rows,
                   map.columns}) ||
           !map.watch;
  }
  return try_small_line(map.formula, map.dtype,
                        {.x = span_of_input(map, map.x, Scratch::x_tile),
                         .y = span_of_input(map, map.y, Scratch::y_tile),
                         .z = map.z,
                         .count = map.rows * map.columns,
                         .x_repeats = is_one_element(map.x),
                         .y_repeats = is_one_element(map.y),
                         .watch = map.watch});
}

}  // namespace opx::cpu
