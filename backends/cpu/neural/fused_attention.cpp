// One thread takes a block of queries through both products and the softmax, so the scores never leave its
// cache.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>
#include <new>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/weight_product.hpp"
#include "backends/cpu/neural/attention_kernels.hpp"
#include "backends/cpu/neural/fused_layers.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

constexpr std::int64_t most_fused_queries = 22 * strip_rows;
/// This many scores stay in L2.
constexpr std::int64_t cached_scores = std::int64_t{48} << 10U;
/// k and v are packed for each block, so a block has this many queries even if its scores then leave L2.
constexpr std::int64_t fewest_fused_queries = 8 * strip_rows;

/// One thread's share of an attention.
class FusedAttention {
 public:
  FusedAttention(const AttentionBlock& block, std::int64_t height, const ProductKernels& kernels)
      : block_(block),
        kernels_(kernels),
        // An odd number of cache lines keeps the rows of a strip out of each other's cache sets.
        pitch_((divide_up(block.k.rows, AttentionBlock::score_padding) | 1) * AttentionBlock::score_padding),
        memory_(allocate_host_buffer(static_cast<std::size_t>(height * pitch_) * sizeof(float))),
        mask_(block.mask.view, {block.mask.row_stride, block.mask.column_stride}, DType::f32,
              Scratch::w_tile),
        z_(block.z.view, {block.z.row_stride, block.z.column_stride}, DType::f32, Scratch::z_tile) {}

  bool run(std::int64_t item, std::int64_t top, std::int64_t queries) {
    std::array<float, most_fused_queries> factors;
    ScoreRows rows{.scores = reinterpret_cast<float*>(memory_->address()),
                   .pitch = pitch_,
                   .mask = nullptr,
                   .mask_pitch = 0,
                   .mask_is_bool = block_.mask.view.dtype == DType::boolean,
                   .rows = queries,
                   .keys = std::max<std::int64_t>(block_.visible(top + queries - 1), 1),
                   .first_visible = block_.first_visible + top,
                   .factors = factors.data()};
    if (block_.mask.view.buffer != nullptr) read_mask(item, top, rows);

    const Matrix& q = block_.q;
    if (!multiply({element_at(q.item(item), top, 0), row_pitch(q),
                   as_right_factor(block_.k.item(item).transposed()), memory_->address(), pitch_, queries,
                   rows.keys, q.columns, block_.scale}) ||
        !exponentiate_scores(rows))
      return false;

    const TileShape shape{queries, block_.z.columns};
    const std::int64_t offset = item * block_.z.item_stride + top * block_.z.row_stride;
    const Tile tile = z_.target(offset, shape);
    auto* const sums = reinterpret_cast<float*>(tile.data);
    if (!multiply({memory_->address(), pitch_, as_right_factor(block_.v.item(item)), tile.data,
                   queries > 1 ? tile.pitch : 0, queries, shape.columns, rows.keys}))
      return false;
    // A weighted mean of f16 values fits f16, but the rounding errors of a long sum could take it past the
    // end.
    constexpr float greatest_f16 = 65504;
    const bool clamps = block_.z.view.dtype == DType::f16;
    for (std::int64_t row = 0; row < queries; ++row) {
      const float factor = factors[row];
      float* const means = sums + row * tile.pitch;
      for (std::int64_t column = 0; column < shape.columns; ++column) means[column] *= factor;
      for (std::int64_t column = 0; clamps && column < shape.columns; ++column)
        means[column] = std::clamp(means[column], -greatest_f16, greatest_f16);
    }
    static_cast<void>(z_.commit(tile, offset, shape));
    return true;
  }

 private:
  [[nodiscard]] bool multiply(const BlockedProduct& product) const {
    return product.run(product.best_method(kernels_), kernels_);
  }

  /// If all the queries share one row of the mask, this drops the padding at its end, and then the mask
  /// itself if that changes no score.
  void read_mask(std::int64_t item, std::int64_t top, ScoreRows& rows) {
    const Matrix& mask = block_.mask;
    const bool is_shared = mask.row_stride == 0 || rows.rows == 1;
    const Tile tile = mask_.read(item * mask.item_stride + top * mask.row_stride,
                                 {.rows = is_shared ? 1 : rows.rows,
                                  .columns = rows.keys,
                                  .least_width = round_up(rows.keys, AttentionBlock::score_padding)});
    rows.mask = reinterpret_cast<const float*>(tile.data);
    rows.mask_pitch = is_shared ? 0 : tile.pitch;
    if (!is_shared) return;
    while (rows.keys > 1 && rows.mask[rows.keys - 1] == (rows.mask_is_bool ? 0 : -HUGE_VALF)) --rows.keys;
    if (std::count(rows.mask, rows.mask + rows.keys, rows.mask_is_bool ? 1.0F : 0.0F) == rows.keys)
      rows.mask = nullptr;
  }

  const AttentionBlock& block_;
  const ProductKernels& kernels_;
  std::int64_t pitch_;
  std::shared_ptr<Buffer> memory_;
  TiledOperand mask_;
  TiledOperand z_;
};

}  // namespace

bool try_fused_attention(const AttentionBlock& block, int threads) try {
  const Matrix& q = block.q;
  const ProductKernels& kernels = product_kernels(DType::f32);
  // A larger scale could magnify what a score has lost by underflow until it changed a weight.
  constexpr double largest_scale = 0x1p64;
  constexpr std::int64_t most_keys = std::int64_t{1} << 20U;
  if (q.view.dtype != DType::f32 || q.columns == 0 || (q.column_stride != 1 && q.columns > 1) ||
      std::abs(block.scale) > largest_scale || block.k.rows > most_keys || kernels.panel_columns == 0 ||
      (!kernels.rivals_blas && q.rows > 24))
    return false;

  const std::int64_t most =
      std::clamp(cached_scores / block.k.rows, fewest_fused_queries, most_fused_queries);
  const std::int64_t height =
      std::min(round_up(divide_up(q.rows, divide_up(q.rows, most)), strip_rows), q.rows);
  const std::int64_t blocks = divide_up(q.rows, height);
  const double work = static_cast<double>(block.batch.items * std::max<std::int64_t>(q.rows, 8)) *
                      static_cast<double>(block.k.rows * (q.columns + block.z.columns + 32));
  const Team team(Team::worth(static_cast<std::int64_t>(std::min(work / 4, 1e15)), threads));
  std::atomic<bool> is_finite = true;
  team.for_each_range(block.batch.items * blocks, [&](std::int64_t begin, std::int64_t end) {
    FusedAttention attention(block, height, kernels);
    for (std::int64_t task = begin; task < end && is_finite.load(std::memory_order_relaxed); ++task) {
      const std::int64_t top = task % blocks * height;
      if (!attention.run(task / blocks, top, std::min(height, q.rows - top))) is_finite = false;
    }
  });
  return is_finite;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace opx::cpu
