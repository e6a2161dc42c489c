#include "backends/cpu/linalg/thin_product.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <new>

#include "backends/cpu/linalg/blocked_product.hpp"
#include "backends/cpu/linalg/narrow_product.hpp"
#include "backends/cpu/linalg/pairwise_sum.hpp"
#include "backends/cpu/linalg/small_kernels.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

bool has_c_order(const SmallMatrix& matrix) {
  return matrix.column_stride == 1 && (matrix.rows == 1 || matrix.row_stride >= matrix.columns);
}

/// The general path packs any other layout, and the profile tells the user so.
bool has_either_order(const SmallMatrix& matrix) {
  return has_c_order(matrix) || has_c_order(matrix.transposed());
}

/// c and a are one row.
bool multiply_row(DType dtype, const SmallMatrix& a, const SmallMatrix& b, const SmallMatrix& c,
                  double alpha) try {
  // A larger b may be worth sharing among threads, which `WeightProduct` does.
  if (a.column_stride != 1 || c.column_stride != 1 || b.rows * b.columns >= Team::least_share * 2)
    return false;
  const bool by_columns = !has_c_order(b);
  const std::int64_t pitch = by_columns ? b.column_stride : b.row_stride;
  const BlockedProduct product{
      a.data, b.rows, {b.data, dtype, by_columns, pitch}, c.data, c.columns, 1, c.columns, b.rows, alpha};
  const ProductKernels& kernels = product_kernels(dtype);
  if (!kernels.rivals_blas) return false;
  const ProductMethod method = product.best_method(kernels);
  return product.beats_gemv(method) && product.run(method, kernels);
} catch (const std::bad_alloc&) {
  return false;
}

bool multiply_tall(const SmallProduct& product, int threads) {
  // A chunk of a stays in L1 while the kernels go through c's columns.
  const std::int64_t height = round_up(max_chunk_size / product.a.columns, 4);
  const std::int64_t chunks = divide_up(product.c.rows, height);
  const std::int64_t work = product.c.rows * product.c.columns * (8 + product.a.columns) / 8;
  std::atomic<bool> is_finite = true;
  Team(Team::worth(work, threads)).for_each_range(chunks, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t top = begin * height; top < end * height && is_finite; top += height) {
      SmallProduct chunk = product;
      chunk.a.data += top * product.a.row_stride * size_of(product.dtype);
      chunk.c.data += top * product.c.row_stride * size_of(product.dtype);
      chunk.a.rows = chunk.c.rows = std::min(height, product.c.rows - top);
      if (!multiply_small_chunk(chunk)) is_finite = false;
    }
  });
  return is_finite;
}

/// a's columns and b's rows are those of two long tables, which threads share by rows.
bool multiply_deep(const SmallProduct& product, int threads) try {
  const std::int64_t size = size_of(product.dtype);
  const std::int64_t rows = product.c.rows;
  const std::int64_t columns = product.c.columns;
  const std::int64_t depth = product.a.columns;
  // A piece of both tables stays in L1.
  const PairwiseSum tree{product.dtype, rows * columns, 384 / size};
  const std::int64_t bytes = tree.elements * size;
  // The count ignores the threads, so the bits do too.
  const auto parts = static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::min<std::int64_t>(depth / (2 * tree.piece), 16))));
  std::byte* const sums = scratch(Scratch::partials, parts * bytes);
  const auto sum_piece = [&](std::int64_t first, std::int64_t last, std::byte* into) {
    SmallProduct piece = product;
    piece.a.data += first * product.a.column_stride * size;
    piece.b.data += first * product.b.row_stride * size;
    piece.a.columns = piece.b.rows = last - first;
    piece.c = {into, rows, columns, columns, 1, 0};
    piece.alpha = 1;
    // The kernel may stop at a NaN or Inf. The last check then has to find one.
    if (!multiply_small_chunk(piece)) std::memset(into, 0xFF, static_cast<std::size_t>(bytes));
  };
  Team(Team::worth(tree.elements * depth / 8, threads))
      .for_each_range(parts, [&](std::int64_t begin, std::int64_t end) {
        std::byte* const spare = scratch(Scratch::z_tile, tree.spare_bytes(depth));
        for (std::int64_t part = begin; part < end; ++part)
          tree.run(piece_start(part, parts, depth, 1), piece_start(part + 1, parts, depth, 1),
                   sums + part * bytes, spare, sum_piece);
      });
  const BlockedProduct whole{product.a.data,
                             0,
                             {product.b.data, product.dtype, false, 0},
                             product.c.data,
                             product.c.row_stride,
                             rows,
                             columns,
                             depth,
                             product.alpha};
  return whole.finish_from(sums, parts, product_kernels(product.dtype));
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

bool try_thin_product(SmallProduct& product, int threads) {
  // With alpha = 0 the operands must not be read.
  if (product.items != 1 || product.beta != 0 || product.overlaps || product.part != SmallPart::whole ||
      product.alpha == 0 || !(std::abs(product.alpha) <= largest_alpha))
    return false;
  const SmallMatrix& a = product.a;
  const SmallMatrix& b = product.b;
  const SmallMatrix& c = product.c;
  if (!has_either_order(a) || !has_either_order(b)) return false;
  if (c.rows == 1) return multiply_row(product.dtype, a, b, c, product.alpha);
  if (c.columns == 1)
    return multiply_row(product.dtype, b.transposed(), a.transposed(), c.transposed(), product.alpha);
  const ProductKernels& kernels = product_kernels(product.dtype);
  if (!has_c_order(c) || c.columns > max_small_extent || !kernels.rivals_blas) return false;
  if (c.rows <= max_small_extent) {
    if (b.column_stride != 1) return false;
    if (a.columns <= longest_serial_sum) return multiply_small_chunk(product);
    // `NarrowProduct` takes narrower tables, BLAS is faster in f64, and a tall syrk needs half the work.
    const bool is_gram = a.data == b.data && c.rows == c.columns;
    return product.dtype == DType::f32 && a.row_stride == 1 && !is_gram &&
           std::max(c.rows, c.columns) > NarrowProduct::longest_short_side && multiply_deep(product, threads);
  }
  // `NarrowProduct` prefetches, and so is the faster where it needn't pad the rows of c.
  const bool suits_narrow_product = c.rows >= NarrowProduct::shortest_long_side &&
                                    std::max(a.columns, c.columns) <= NarrowProduct::longest_short_side &&
                                    c.columns % (kernels.panel_columns / 2) == 0;
  return a.columns <= max_small_extent && a.column_stride == 1 && !suits_narrow_product &&
         multiply_tall(product, threads);
}

}  // namespace opx::cpu
