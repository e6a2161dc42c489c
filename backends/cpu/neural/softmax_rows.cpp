// One thread takes a whole row, so the bits don't depend on the number of threads.

#include "backends/cpu/neural/softmax_rows.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cpu/neural/row_streaming.hpp"
#include "backends/cpu/neural/softmax_kernels.hpp"
#include "backends/cpu/neural/tile_check.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/formula_id.hpp"

namespace opx::cpu {
namespace {

/// A tile that is copied fits L1. One that is used in place only shares work among threads.
constexpr std::int64_t copied_softmax_tile = 2048;
constexpr std::int64_t direct_softmax_tile = std::int64_t{1} << 17U;

class TiledSoftmax {
 public:
  TiledSoftmax(const SoftmaxRows& softmax, Watch watch, int threads)
      : softmax_(softmax),
        watch_(watch),
        compute_(compute_dtype(softmax.z.dtype)),
        columns_(softmax.along.extent),
        // A NaN in the result is explained by x.
        keeps_x_(watch.any() && compute_ == softmax.z.dtype &&
                 address_of(softmax.x) == address_of(softmax.z)),
        streams_(streams_rows(softmax.x, softmax.z, softmax.along, softmax.rows)),
        tiles_(softmax.rows) {
    std::int64_t elements = direct_softmax_tile;
    if (threads > 1) elements = std::min(elements, tiles_.size * columns_ / threads / 8);
    if (keeps_x_ || compute_ != softmax.z.dtype) elements = copied_softmax_tile;
    Cut::ensure_axis(tiles_, 0);
    cut_ = Cut(tiles_, 0, std::max<std::int64_t>(elements / columns_, 1));
  }

  [[nodiscard]] std::int64_t tile_count() const { return tiles_.size; }

  Findings operator()(std::int64_t begin, std::int64_t end) const {
    const SoftmaxKernel kernel = softmax_kernel(compute_);
    const MapKernel log1p =
        softmax_.takes_logarithm ? formula_kernel(formula_id<formulas::Log1p>, compute_) : nullptr;
    TiledOperand x(softmax_.x, {cut_.whole.strides[x_slot], 1}, compute_, Scratch::x_tile);
    const TiledOperand z(softmax_.z, {cut_.whole.strides[z_slot], 1}, compute_, Scratch::z_tile);
    // Once one has shown that x has a -Inf which isn't reported, the others say nothing new.
    const bool passes_masks = !watch_.inf || watch_.only_new || (watch_.intended & 1U) != 0;
    Findings findings;
    Odometer place(tiles_, begin);
    for (std::int64_t tile = begin; tile < end; ++tile, place.advance()) {
      const TileShape shape{cut_.length_at(place), columns_};
      Tile input = x.read(place.offsets[x_slot], shape);
      if (keeps_x_) input = copy_of(input, shape);
      const Tile target = z.target(place.offsets[z_slot], shape);
      const SoftmaxNotes notes = kernel({input, target, shape.rows, columns_, log1p, streams_});
      const Tile stored = z.commit(target, place.offsets[z_slot], shape);
      if (!watch_.any()) continue;
      // A logarithm may overflow as it is narrowed.
      if (notes.may_be_invalid || (log1p != nullptr && z.converts()) ||
          (notes.has_minus_inf && !passes_masks)) {
        classify(input, stored, shape, place.index, findings);
      } else if (notes.has_minus_inf) {
        findings.add({place.index, -HUGE_VAL, {-HUGE_VAL}}, watch_);
      }
    }
    if (streams_) hwy::FlushStream();
    return findings;
  }

 private:
  [[nodiscard]] Tile copy_of(Tile tile, const TileShape& shape) const {
    std::byte* const copy = scratch(Scratch::x_tile, shape.rows * columns_ * size_of(compute_));
    const bool is_one_run = tile.pitch == columns_;
    copy_block(tile.data, {tile.pitch, 1}, copy, {columns_, 1}, is_one_run ? 1 : shape.rows,
               is_one_run ? shape.rows * columns_ : columns_, size_of(compute_));
    return {copy, columns_};
  }

  [[gnu::noinline]] void classify(Tile x, Tile stored, const TileShape& shape, std::int64_t first_index,
                                  Findings& findings) const {
    const auto element = [&](std::int64_t row, std::int64_t column) {
      return element_as_double(x.data + (row * x.pitch + column) * size_of(compute_), compute_);
    };
    std::int64_t searched = -1;
    double top = 0;
    visit_non_finite_in(
        stored, shape, softmax_.z.dtype, [&](std::int64_t row, std::int64_t column, double value) {
          if (std::exchange(searched, row) != row) {
            top = element(row, 0);
            for (std::int64_t i = 1; i < columns_ && !std::isnan(top); ++i) {
              if (!(element(row, i) <= top)) top = element(row, i);
            }
          }
          findings.add({first_index + row * cut_.whole.index_stride + column * softmax_.along.index_stride,
                        value,
                        {element(row, column), top}},
                       watch_);
        });
  }

  const SoftmaxRows& softmax_;
  Watch watch_;
  DType compute_;
  std::int64_t columns_;
  bool keeps_x_;
  bool streams_;
  Loop tiles_;
  Cut cut_;
};

}  // namespace

Findings run_softmax(const SoftmaxRows& softmax, const RunOptions& options) {
  const Team team(Team::worth(2 * softmax.rows.size * softmax.along.extent, options.threads));
  const TiledSoftmax tiled(softmax, options.watch, team.size());
  return team.share(tiled.tile_count(), tiled);
}

}  // namespace opx::cpu
