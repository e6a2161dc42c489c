#include "backends/cpu/linalg/narrow_product.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/pairwise_sum.hpp"
#include "backends/formula_id.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// The size limit for the result of a deep product.
constexpr std::int64_t most_deep_bytes = 4096;
/// Fewer rows would cut a transposed operand into runs that are too short for the prefetcher.
constexpr std::int64_t block_rows = 256;
/// A column-major result is prefetched this many rows at a time.
constexpr std::int64_t prefetched_rows = 32;
/// A deep product is cut into this many partial products, however many threads share them.
constexpr std::int64_t deep_parts = 16;

Strides strides_of(const Matrix& matrix) { return {matrix.row_stride, matrix.column_stride}; }

bool is_table(const Matrix& matrix) {
  return matrix.rows >= NarrowProduct::shortest_long_side &&
         matrix.columns <= NarrowProduct::longest_short_side && matrix.column_stride == 1;
}

}  // namespace

std::optional<NarrowProduct> NarrowProduct::of(const BlasPlan& plan) {
  if (plan.routine != Routine::gemm || plan.has_halves() || plan.beta != 0.0 || plan.only_scales() ||
      plan.batch.items > 1 || !DTypeSet{DType::f32, DType::f64}.has(plan.dtype()) || plan.c.rows == 1 ||
      plan.c.columns == 1)
    return std::nullopt;
  for (const bool turned : {false, true}) {
    const Matrix a = turned ? plan.b.transposed() : plan.a;
    const Matrix b = turned ? plan.a.transposed() : plan.b;
    const bool is_tall = is_table(a) && b.columns <= longest_short_side;
    const bool is_deep = is_table(b) && a.rows <= longest_short_side &&
                         a.rows * b.columns * size_of(plan.dtype()) <= most_deep_bytes;
    if (!is_tall && !is_deep) continue;
    const Multiplier multiplier = block_multiplier(plan.dtype());
    if (multiplier.multiply == nullptr) break;
    return NarrowProduct(a, b, turned ? plan.c.transposed() : plan.c, plan.alpha.real(), multiplier);
  }
  return std::nullopt;
}

RangeFlags NarrowProduct::run(const Team& team) const {
  std::atomic<RangeFlags> flags{0};
  is_table(a_) ? run_tall(team, flags) : run_deep(team, flags);
  return flags | take_range_flags();
}

void NarrowProduct::run_tall(const Team& team, std::atomic<RangeFlags>& flags) const {
  const bool writes_c = c_.column_stride == 1 && c_.columns == width();
  team.for_each_range(divide_up(c_.rows, block_rows), [&](std::int64_t begin, std::int64_t end) {
    const Tile b = padded_b(0, b_.rows);
    std::byte* const piece_results = scratch(Scratch::z_tile, block_rows * width() * size());
    for (std::int64_t first = begin * block_rows; first < std::min(end * block_rows, c_.rows);
         first += block_rows) {
      const std::int64_t rows = std::min(block_rows, c_.rows - first);
      const Tile c = writes_c ? Tile{element_at(c_, first, 0), c_.row_stride} : Tile{piece_results, width()};
      // The stores of c's columns would all wait for memory, unless the arithmetic overlaps their prefetches.
      const std::int64_t step = c_.row_stride == 1 ? prefetched_rows : rows;
      for (std::int64_t top = 0; top < rows; top += step) {
        const std::int64_t height = std::min(step, rows - top);
        for (std::int64_t column = 0; step < rows && column < c_.columns; ++column) {
          for (std::int64_t byte = 0; byte < height * size(); byte += 64)
            __builtin_prefetch(element_at(c_, first + top, column) + byte, 0, 2);
        }
        multiplier_.multiply({element_at(a_, first + top, 0), strides_of(a_), b.data, b.pitch,
                              c.data + top * c.pitch * size(), c.pitch, height, width(), b_.rows, alpha_,
                              false, element_at(a_, std::min(first + top + rows, a_.rows - 1), 0),
                              height * a_.row_stride * size()});
      }
      if (!writes_c) store(piece_results, first, rows);
    }
    flags |= take_range_flags();
  });
}

void NarrowProduct::run_deep(const Team& team, std::atomic<RangeFlags>& flags) const {
  const std::int64_t elements = c_.rows * width();
  // If a is a table too, both blocks must fit L1.
  const std::int64_t step = a_.column_stride == 1 ? block_rows : block_rows / 4;
  const std::int64_t part_rows = round_up(divide_up(b_.rows, deep_parts), block_rows);
  const std::int64_t parts = divide_up(b_.rows, part_rows);
  std::byte* const sums = scratch(Scratch::partials, parts * elements * size());
  team.for_each_range(parts, [&](std::int64_t begin, std::int64_t end) {
    const auto sum_piece = [&](std::int64_t top, std::int64_t bottom, std::byte* into) {
      for (std::int64_t first = top; first < bottom; first += step) {
        const std::int64_t depth = std::min(step, bottom - first);
        const Tile b = padded_b(first, depth);
        multiplier_.multiply({element_at(a_, 0, first), strides_of(a_), b.data, b.pitch, into, width(),
                              c_.rows, width(), depth, alpha_, first > top,
                              element_at(b_, std::min(first + depth, b_.rows - 1), 0),
                              depth * b_.row_stride * size()});
      }
    };
    const PairwiseSum tree{c_.view.dtype, elements, 32 * step};
    std::byte* const spare = scratch(Scratch::z_tile, std::max<std::int64_t>(tree.spare_bytes(part_rows), 1));
    for (std::int64_t part = begin; part < end; ++part)
      tree.run(part * part_rows, std::min((part + 1) * part_rows, b_.rows), sums + part * elements * size(),
               spare, sum_piece);
    flags |= take_range_flags();
  });
  const MapKernel add = formula_kernel(formula_id<formulas::Add>, c_.view.dtype);
  for (std::int64_t part = 1; part < parts; ++part)
    add({.x = sums, .y = sums + part * elements * size(), .z = sums, .count = elements});
  store(sums, 0, c_.rows);
}

std::int64_t NarrowProduct::width() const { return round_up(c_.columns, multiplier_.lanes); }

Tile NarrowProduct::padded_b(std::int64_t first, std::int64_t rows) const {
  if (b_.column_stride == 1 && b_.columns == width()) return {element_at(b_, first, 0), b_.row_stride};
  // What lies past a row only reaches columns that are dropped.
  if (b_.column_stride == 1 && b_.row_stride == b_.columns &&
      (b_.rows - first - rows + 1) * b_.columns >= width())
    return {element_at(b_, first, 0), b_.row_stride};
  std::byte* const padded = scratch(Scratch::y_tile, rows * width() * size());
  std::memset(padded, 0, static_cast<std::size_t>(rows * width() * size()));
  copy_block(element_at(b_, first, 0), strides_of(b_), padded, {width(), 1}, rows, b_.columns, size());
  return {padded, width()};
}

void NarrowProduct::store(std::byte* padded, std::int64_t first, std::int64_t rows) const {
  if (c_.column_stride == 1)
    return copy_block(padded, {width(), 1}, element_at(c_, first, 0), strides_of(c_), rows, c_.columns,
                      size());
  // c's columns may all share a cache set, so they are written one by one.
  const Tile columns = TiledOperand(padded, c_.view.dtype, {1, width()}, c_.view.dtype, Scratch::x_tile)
                           .read(0, {c_.columns, rows});
  copy_block(columns.data, {columns.pitch, 1}, element_at(c_, first, 0), strides_of(c_.transposed()),
             c_.columns, rows, size());
}

}  // namespace opx::cpu
