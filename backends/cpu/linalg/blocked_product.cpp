#include "backends/cpu/linalg/blocked_product.hpp"

#include <algorithm>

#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// A strip of a this deep stays in L1, while the panels pass through it.
constexpr std::int64_t deepest_packed_block = 384;
/// This many elements of packed panels stay in L2, as do this many sums.
constexpr std::int64_t cached_product_elements = std::int64_t{48} << 10U;
/// b is packed again for each block of this many rows of a, so that a and c stay in the last cache.
constexpr std::int64_t tallest_packed_block = 1024;
/// A dot product at least twice this long is added up in pieces, which keeps its rounding errors down.
constexpr std::int64_t dot_piece = 4096;

/// Returns the size of the fewest equal pieces of `extent` that are at most `most`, rounded up to `unit`.
std::int64_t even_piece(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  return round_up(extent <= most ? extent : divide_up(extent, divide_up(extent, std::max(most, unit))), unit);
}

/// Returns the part for all the rows of a, and the block of b that starts at [top, left].
ProductPart part_of(const BlockedProduct& product, std::int64_t top, std::int64_t depth, std::int64_t left,
                    std::int64_t columns) {
  return {.a = product.a + top,
          .a_pitch = product.a_pitch,
          .b = product.b.from(top, left).data,
          .b_pitch = product.b.pitch,
          .c = product.c + left,
          .c_pitch = product.c_pitch,
          .rows = product.rows,
          .columns = std::min(columns, product.columns - left),
          .depth = std::min(depth, product.depth - top),
          .adds = top > 0,
          .finishes = top + depth >= product.depth,
          .alpha = product.alpha,
          .bias = product.bias != nullptr ? product.bias + left : nullptr};
}

void activate_part(MapKernel activation, const ProductPart& part) {
  if (activation == nullptr || !part.finishes) return;
  const Parameters zeros{};
  const bool is_dense = part.c_pitch == part.columns;
  for (std::int64_t row = 0; row < (is_dense ? 1 : part.rows); ++row) {
    auto* const first = reinterpret_cast<std::byte*>(part.c + row * part.c_pitch);
    activation(
        {.x = first, .z = first, .count = (is_dense ? part.rows : 1) * part.columns, .parameters = &zeros});
  }
}

float* product_scratch(std::int64_t elements) {
  return reinterpret_cast<float*>(scratch(Scratch::y_tile, elements * size_of(DType::f32)));
}

bool multiply_in_place(const BlockedProduct& product, const ProductKernels& kernels) {
  const std::int64_t width =
      even_piece(product.columns, cached_product_elements / product.rows, kernels.panel_columns);
  const std::int64_t pieces = product.b.by_columns ? std::max<std::int64_t>(product.depth / dot_piece, 1) : 1;
  float* const piece_sums = pieces > 1 ? product_scratch(product.rows * width) : nullptr;
  for (std::int64_t left = 0; left < product.columns; left += width) {
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
      const ProductPart part =
          part_of(product, piece * dot_piece, piece + 1 < pieces ? dot_piece : product.depth, left, width);
      ProductPart sums = part;
      if (part.adds) {
        sums.c = piece_sums;
        sums.c_pitch = width;
      }
      (product.b.by_columns ? kernels.multiply_by_columns : kernels.multiply_by_rows)(sums);
      if (!kernels.store(part, sums.c, sums.c_pitch)) return false;
      activate_part(product.activation, part);
    }
  }
  return true;
}

bool multiply_transposed(const BlockedProduct& product, const ProductKernels& kernels) {
  const std::int64_t panel = kernels.panel_columns;
  const std::int64_t height = round_up(product.rows, panel);
  const std::int64_t width = 2 * strip_rows * panel;
  float* const panels = product_scratch(height * (product.depth + width + panel));
  float* const sums = panels + height * product.depth;
  float* const turned = sums + height * width;
  kernels.pack_columns(reinterpret_cast<const std::byte*>(product.a), product.a_pitch, product.depth,
                       product.rows, panels);
  Prefetcher idle;
  for (std::int64_t left = 0; left < product.columns; left += width) {
    const ProductPart part = part_of(product, 0, product.depth, left, width);
    kernels.multiply_by_panels({.a = reinterpret_cast<const float*>(part.b),
                                .a_pitch = part.b_pitch,
                                .b = reinterpret_cast<const std::byte*>(panels),
                                .c = sums,
                                .c_pitch = height,
                                .rows = part.columns,
                                .columns = height,
                                .depth = part.depth},
                               idle);
    for (std::int64_t first = 0; first < part.columns; first += panel) {
      const ProductPart piece = part_of(product, 0, product.depth, left + first, panel);
      kernels.pack_columns(reinterpret_cast<const std::byte*>(sums + first * height), height, height,
                           piece.columns, turned);
      if (!kernels.store(piece, turned, panel)) return false;
    }
    activate_part(product.activation, part);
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
  const std::int64_t step = even_piece(product.depth, deepest_packed_block, 16);
  // With few rows, the first block is too large a part of the work to wait for, so the blocks are narrow.
  const std::int64_t elements = cached_product_elements / (product.b.by_columns && product.rows < 96 ? 4 : 1);
  const std::int64_t width = even_piece(product.columns, elements / step, panel);
  float* const panels = product_scratch(step * width);
  const PackKernel pack = product.b.by_columns ? kernels.pack_columns : kernels.pack_rows;
  // The activation follows each band of rows, while that is in L1.
  const std::int64_t band = product.activation != nullptr ? 4 * strip_rows : product.rows;
  for (std::int64_t left = 0; left < product.columns; left += width) {
    for (std::int64_t top = 0; top < product.depth; top += step) {
      ProductPart part = part_of(product, top, step, left, width);
      pack(part.b, part.b_pitch, part.depth, part.columns, panels);
      Prefetcher prefetcher = block_prefetcher(product, part.finishes ? 0 : top + step,
                                               part.finishes ? left + width : left, part, panel);
      part.b = reinterpret_cast<const std::byte*>(panels);
      for (std::int64_t row = 0; row < product.rows; row += part.rows) {
        part.a = product.a + row * product.a_pitch + top;
        part.c = product.c + row * product.c_pitch + left;
        part.rows = product.rows - row < band + strip_rows ? product.rows - row : band;
        if (!kernels.multiply_by_panels(part, prefetcher)) return false;
        activate_part(product.activation, part);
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
  // Blocks of the depth keep the rounding errors of a very long sum down, as they do in BLAS's gemm.
  if (rows > 1 && depth > 32768) return ProductMethod::packed;
  if (!b.by_columns)
    return rows <= (columns >= 256 ? 10 : 4) ? ProductMethod::row_sums : ProductMethod::packed;
  // Adding up the lanes of each dot product, or turning c, costs too much beside a short sum.
  if (depth < 128) return rows <= 4 && depth >= panel ? ProductMethod::dots : ProductMethod::packed;
  const std::int64_t padded = round_up(rows, panel);
  const bool fills_panels = 5 * rows > 4 * padded;
  if (b.dtype == DType::f32 && fills_panels && rows <= 64 && columns >= 4 * rows &&
      padded * depth <= 2 * cached_product_elements)
    return ProductMethod::transposed;
  const bool a_stays_cached = rows * depth <= 2 * cached_product_elements;
  return rows <= (a_stays_cached ? 24 : 8) ? ProductMethod::dots : ProductMethod::packed;
}

BlockedProduct BlockedProduct::window(std::int64_t top, std::int64_t bottom, std::int64_t left,
                                      std::int64_t right) const {
  BlockedProduct some = *this;
  some.a += top * a_pitch;
  some.b = b.from(0, left);
  some.c += top * c_pitch + left;
  some.rows = bottom - top;
  some.columns = right - left;
  if (bias != nullptr) some.bias += left;
  return some;
}

bool BlockedProduct::run(ProductMethod method, const ProductKernels& kernels) const {
  if (method == ProductMethod::transposed) return multiply_transposed(*this, kernels);
  if (method != ProductMethod::packed) return multiply_in_place(*this, kernels);
  const std::int64_t height = even_piece(rows, tallest_packed_block, strip_rows);
  for (std::int64_t top = 0; top < rows; top += height) {
    if (!multiply_packed(window(top, std::min(top + height, rows), 0, columns), kernels)) return false;
  }
  return true;
}

bool BlockedProduct::finish_from(const float* sums, std::int64_t count, const ProductKernels& kernels) const {
  ProductPart part = part_of(*this, 0, depth, 0, columns);
  for (std::int64_t i = 0; i < count; ++i) {
    part.adds = i > 0;
    part.finishes = i + 1 == count;
    if (!kernels.store(part, sums + i * rows * columns, columns)) return false;
  }
  activate_part(activation, part);
  return true;
}

}  // namespace opx::cpu
