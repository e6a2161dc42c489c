#include "backends/cpu/linalg/blocked_product.hpp"

#include <algorithm>
#include <bit>

#include "backends/cpu/linalg/gemv_kernels.hpp"
#include "backends/cpu/linalg/pairwise_sum.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// A strip of a whose rows have this many bytes stays in L1, while the panels pass through it.
constexpr std::int64_t packed_row_bytes = 2048;
/// This many bytes of packed panels stay in L2, as do this many of sums.
constexpr std::int64_t cached_product_bytes = std::int64_t{192} << 10U;
/// b is packed again for each block of this many rows of a, so that a and c stay in the last cache.
constexpr std::int64_t tallest_packed_block = 1024;

/// Returns the size of the fewest equal pieces of `extent` that are at most `most`, rounded up to `unit`.
std::int64_t even_piece(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  return round_up(extent <= most ? extent : divide_up(extent, divide_up(extent, std::max(most, unit))), unit);
}

/// Returns the part for all the rows of a, and the block of b that starts at [top, left].
ProductPart part_of(const BlockedProduct& product, std::int64_t top, std::int64_t depth, std::int64_t left,
                    std::int64_t columns) {
  return {.a = product.a + top * product.size(),
          .a_pitch = product.a_pitch,
          .b = product.b.from(top, left).data,
          .b_pitch = product.b.pitch,
          .c = product.c + left * product.size(),
          .c_pitch = product.c_pitch,
          .rows = product.rows,
          .columns = std::min(columns, product.columns - left),
          .depth = std::min(depth, product.depth - top),
          .adds = top > 0,
          .finishes = top + depth >= product.depth,
          .alpha = product.alpha,
          .bias = product.bias != nullptr ? product.bias + left * product.size() : nullptr};
}

void activate_part(const BlockedProduct& product, const ProductPart& part) {
  if (product.activation == nullptr || !part.finishes) return;
  const Parameters zeros{};
  const bool is_dense = part.c_pitch == part.columns;
  for (std::int64_t row = 0; row < (is_dense ? 1 : part.rows); ++row) {
    std::byte* const first = part.c + row * part.c_pitch * product.size();
    product.activation(
        {.x = first, .z = first, .count = (is_dense ? part.rows : 1) * part.columns, .parameters = &zeros});
  }
}

/// Returns whether one row of a is best multiplied by the kernels for short lines of b.
bool has_short_lines(const BlockedProduct& product) {
  const std::int64_t line = product.b.by_columns ? product.depth : product.columns;
  const std::int64_t lines = product.b.by_columns ? product.columns : product.depth;
  const std::int64_t bytes = line * product.size();
  if (line < 2 || (bytes < gemv_vector_bytes && product.b.pitch != line)) return false;
  // Outside the cache, long lines are read faster as a few runs that are far apart.
  constexpr std::int64_t short_line_bytes = 512;
  const bool is_cached = lines >= 8 && lines * bytes <= cached_product_bytes;
  return bytes <= (is_cached ? max_gemv_line_bytes : short_line_bytes) &&
         gemv_kernels(product.b.dtype) != nullptr;
}

bool multiply_transposed(const BlockedProduct& product, const ProductKernels& kernels) {
  const std::int64_t size = product.size();
  const std::int64_t panel = kernels.panel_columns;
  const std::int64_t height = round_up(product.rows, panel);
  const std::int64_t width = 2 * strip_rows * panel;
  std::byte* const panels = scratch(Scratch::y_tile, height * (product.depth + width + panel) * size);
  std::byte* const sums = panels + height * product.depth * size;
  std::byte* const turned = sums + height * width * size;
  kernels.pack_columns(product.a, product.a_pitch, product.depth, product.rows, panels);
  Prefetcher idle;
  for (std::int64_t left = 0; left < product.columns; left += width) {
    const ProductPart part = part_of(product, 0, product.depth, left, width);
    kernels.multiply_by_panels({.a = part.b,
                                .a_pitch = part.b_pitch,
                                .b = panels,
                                .c = sums,
                                .c_pitch = height,
                                .rows = part.columns,
                                .columns = height,
                                .depth = part.depth},
                               idle);
    for (std::int64_t first = 0; first < part.columns; first += panel) {
      const ProductPart piece = part_of(product, 0, product.depth, left + first, panel);
      kernels.pack_columns(sums + first * height * size, height, height, piece.columns, turned);
      if (!kernels.store(piece, turned, panel)) return false;
    }
    activate_part(product, part);
  }
  return true;
}

/// Returns a prefetcher of the block of b at [top, left], for use while the kernel runs `present`.
Prefetcher block_prefetcher(const BlockedProduct& product, std::int64_t top, std::int64_t left,
                            const ProductPart& present, std::int64_t panel) {
  if (left >= product.columns) return {};
  const ProductPart next = part_of(product, top, present.depth, left, present.columns);
  const bool by_columns = product.b.by_columns;
  const std::int64_t size = size_of(product.b.dtype);
  return {next.b,
          by_columns ? next.columns : next.depth,
          (by_columns ? next.depth : next.columns) * size,
          next.b_pitch * size,
          divide_up(present.rows, strip_rows) * divide_up(present.columns, panel),
          present.depth};
}

bool multiply_packed(const BlockedProduct& product, const ProductKernels& kernels) {
  const std::int64_t panel = kernels.panel_columns;
  const std::int64_t size = product.size();
  const std::int64_t step =
      even_piece(product.depth, std::min(packed_row_bytes / size, longest_serial_sum), 16);
  // With few rows, the first block is too large a part of the work to wait for, so the blocks are narrow.
  const std::int64_t elements =
      cached_product_bytes / size / (product.b.by_columns && product.rows < 96 ? 4 : 1);
  const std::int64_t width = even_piece(product.columns, elements / step, panel);
  std::byte* const panels = scratch(Scratch::y_tile, step * width * size);
  const PackKernel pack = product.b.by_columns ? kernels.pack_columns : kernels.pack_rows;
  // The activation follows each band of rows, while that is in L1.
  const std::int64_t band = product.activation != nullptr ? 4 * strip_rows : product.rows;
  for (std::int64_t left = 0; left < product.columns; left += width) {
    for (std::int64_t top = 0; top < product.depth; top += step) {
      ProductPart part = part_of(product, top, step, left, width);
      pack(part.b, part.b_pitch, part.depth, part.columns, panels);
      Prefetcher prefetcher = block_prefetcher(product, part.finishes ? 0 : top + step,
                                               part.finishes ? left + width : left, part, panel);
      part.b = panels;
      for (std::int64_t row = 0; row < product.rows; row += part.rows) {
        part.a = product.a + (row * product.a_pitch + top) * size;
        part.c = product.c + (row * product.c_pitch + left) * size;
        part.rows = product.rows - row < band + strip_rows ? product.rows - row : band;
        if (!kernels.multiply_by_panels(part, prefetcher)) return false;
        activate_part(product, part);
      }
    }
  }
  return true;
}

}  // namespace

Prefetcher::Prefetcher(const std::byte* first, std::int64_t runs, std::int64_t run_bytes, std::int64_t pitch,
                       std::int64_t tiles, std::int64_t depth)
    : run_(reinterpret_cast<std::uintptr_t>(first) / line * line),
      runs_(pitch == run_bytes ? 1 : runs),
      run_bytes_((pitch == run_bytes ? runs : 1) * run_bytes +
                 static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(first) % line)),
      pitch_(pitch) {
  // More lines at once would stall the kernel until some had arrived.
  constexpr std::int64_t most_lines = 12;
  const std::int64_t for_tile = divide_up(runs_ * divide_up(run_bytes_, line), tiles);
  const std::int64_t calls = divide_up(for_tile, most_lines);
  lines_ = divide_up(for_tile, calls);
  interval_ = divide_up(depth, calls);
}

ProductMethod BlockedProduct::best_method(const ProductKernels& kernels) const {
  const std::int64_t panel = kernels.panel_columns;
  if (rows == 1 && has_short_lines(*this))
    return b.by_columns ? ProductMethod::short_dots : ProductMethod::short_row_sums;
  if (!b.by_columns)
    return rows <= (columns >= 256 ? 10 : 4) ? ProductMethod::row_sums : ProductMethod::packed;
  // Adding up the lanes of each dot product, or turning c, costs too much beside a short sum.
  if (depth * size() < 512) return rows <= 4 && depth >= panel ? ProductMethod::dots : ProductMethod::packed;
  const std::int64_t padded = round_up(rows, panel);
  const bool fills_panels = 5 * rows > 4 * padded;
  if (size_of(b.dtype) == size() && fills_panels && rows <= 64 && columns >= 4 * rows &&
      padded * depth * size() <= 2 * cached_product_bytes)
    return ProductMethod::transposed;
  const bool a_stays_cached = rows * depth * size() <= 2 * cached_product_bytes;
  return rows <= (a_stays_cached ? 24 : 8) ? ProductMethod::dots : ProductMethod::packed;
}

bool BlockedProduct::beats_gemv(ProductMethod method) const {
  if (method == ProductMethod::short_dots || method == ProductMethod::short_row_sums)
    return std::min(columns, depth) > 1;
  // The others take four or six lines at a time, and are slow at their ends.
  return b.by_columns ? depth >= 64 && columns >= 3 : columns >= 64 && depth >= 4;
}

std::int64_t BlockedProduct::fewest_pieces(ProductMethod method) const {
  // A kernel's streams, lanes and blocks each add up only a share of a piece.
  const std::int64_t most_terms = longest_serial_sum * (method == ProductMethod::row_sums ? 2
                                                        : method == ProductMethod::dots   ? 64
                                                                                          : 8);
  return depth <= most_terms ? 1
                             : static_cast<std::int64_t>(
                                   std::bit_ceil(static_cast<std::uint64_t>(divide_up(depth, most_terms))));
}

BlockedProduct BlockedProduct::window(std::int64_t top, std::int64_t bottom, std::int64_t left,
                                      std::int64_t right) const {
  BlockedProduct some = *this;
  some.a += top * a_pitch * size();
  some.b = b.from(0, left);
  some.c += (top * c_pitch + left) * size();
  some.rows = bottom - top;
  some.columns = right - left;
  if (bias != nullptr) some.bias += left * size();
  return some;
}

bool BlockedProduct::run(ProductMethod method, const ProductKernels& kernels) const {
  if (method == ProductMethod::transposed) return multiply_transposed(*this, kernels);
  if (method != ProductMethod::packed) {
    const std::int64_t count = fewest_pieces(method);
    return run(method, kernels, {0, count, count});
  }
  const std::int64_t height = even_piece(rows, tallest_packed_block, strip_rows);
  for (std::int64_t top = 0; top < rows; top += height) {
    if (!multiply_packed(window(top, std::min(top + height, rows), 0, columns), kernels)) return false;
  }
  return true;
}

bool BlockedProduct::run(ProductMethod method, const ProductKernels& kernels, TermPieces pieces) const {
  auto multiply = b.by_columns ? kernels.multiply_by_columns : kernels.multiply_by_rows;
  if (method == ProductMethod::short_dots) multiply = gemv_kernels(b.dtype)->multiply_by_columns;
  if (method == ProductMethod::short_row_sums) multiply = gemv_kernels(b.dtype)->multiply_by_rows;
  const std::int64_t most_bytes = cached_product_bytes / (method == ProductMethod::short_dots ? 32 : 1);
  const std::int64_t width = rows * columns * size() <= most_bytes
                                 ? columns
                                 : even_piece(columns, most_bytes / size() / rows, kernels.panel_columns);
  const auto terms_of = [&](std::int64_t piece) {
    return Terms{piece_start(piece, pieces.count, depth, Terms::unit),
                 piece_start(piece + 1, pieces.count, depth, Terms::unit)};
  };
  for (std::int64_t left = 0; left < columns; left += width) {
    ProductPart part = part_of(*this, 0, depth, left, width);
    if (pieces.last - pieces.first == 1) {
      part.terms = pieces.count == 1 ? Terms{0, depth} : terms_of(pieces.first);
      multiply(part);
      if (!kernels.store(part, part.c, c_pitch)) return false;
    } else {
      const PairwiseSum tree{compute_dtype(b.dtype), rows * part.columns, 1};
      const std::int64_t bytes = tree.elements * size();
      std::byte* const sums = scratch(Scratch::y_tile, bytes + tree.spare_bytes(pieces.last - pieces.first));
      tree.run(pieces.first, pieces.last, sums, sums + bytes,
               [&](std::int64_t piece, std::int64_t /*next*/, std::byte* into) {
                 ProductPart some = part;
                 some.c = into;
                 some.c_pitch = part.columns;
                 some.terms = terms_of(piece);
                 multiply(some);
               });
      if (!kernels.store(part, sums, part.columns)) return false;
    }
    activate_part(*this, part);
  }
  return true;
}

bool BlockedProduct::finish_from(std::byte* sums, std::int64_t count, const ProductKernels& kernels) const {
  const PairwiseSum tree{compute_dtype(b.dtype), rows * columns, 1};
  const std::int64_t bytes = tree.elements * size();
  for (std::int64_t step = 1; step < count; step *= 2) {
    for (std::int64_t i = 0; i < count; i += 2 * step) tree.add(sums + i * bytes, sums + (i + step) * bytes);
  }
  const ProductPart part = part_of(*this, 0, depth, 0, columns);
  if (!kernels.store(part, sums, columns)) return false;
  activate_part(*this, part);
  return true;
}

}  // namespace opx::cpu
