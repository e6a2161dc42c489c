#include <cstring>

#include "backends/cpu/random/kernels.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

using draws::Distribution;

/// The number of elements in a tile.
constexpr std::int64_t tile_area = 4096;
/// A tile's width if an operand is transposed.
constexpr std::int64_t transposed_width = 256;

void sample_span(const RandomPlan& plan, const DrawSpan& span) {
  const auto* const p = reinterpret_cast<const double*>(span.x);
  auto* const z = reinterpret_cast<double*>(span.z);
  for (std::int64_t i = 0; i < span.count; ++i)
    z[i] = draws::sample(plan.draw, span.first_index + i, p != nullptr ? p[i] : plan.draw.probability);
}

void choose_span(const RandomPlan& plan, const DrawSpan& span) {
  const std::int64_t size = size_of(plan.pool.dtype);
  const std::byte* const pool = address_of(plan.pool);
  const auto* const totals =
      plan.totals.buffer != nullptr ? reinterpret_cast<const double*>(address_of(plan.totals)) : nullptr;
  for (std::int64_t i = 0; i < span.count; ++i) {
    const std::int64_t position = draws::chosen_position(plan.draw, span.first_index + i, totals);
    std::memcpy(span.z + i * size, pool + position * plan.pool_stride * size, static_cast<std::size_t>(size));
  }
}

struct Sampler {
  DrawKernel kernel;
  DType input;
  DType output;
  /// Roughly how many additions take as long as one element.
  std::int64_t cost;
};

Sampler sampler_of(const RandomPlan& plan) {
  const Distribution distribution = plan.draw.distribution;
  const DType stored = plan.views[z_slot].dtype;
  const DType compute = compute_dtype(stored);
  switch (distribution) {
    case Distribution::gamma:
    case Distribution::poisson:
    case Distribution::binomial: return {sample_span, DType::f64, DType::f64, 32};
    case Distribution::choice: return {choose_span, stored, stored, 16};
    case Distribution::bernoulli: return {draw_kernel(distribution, compute), DType::f64, DType::boolean, 2};
    case Distribution::randint:
      return {draw_kernel(distribution, compute), stored, stored == DType::i64 ? stored : DType::u64, 8};
    default: return {draw_kernel(distribution, compute), compute, compute, 2};
  }
}

/// A plan cut into tiles of its last two axes. Whole rows have consecutive indices, and so make one span.
class TiledDraw {
 public:
  TiledDraw(const RandomPlan& plan, const Sampler& sampler)
      : plan_(plan), sampler_(sampler), tiles_(plan.loop) {
    Cut::ensure_axis(tiles_, 1);
    const auto is_transposed = [this](Slot slot) {
      const std::int64_t down = std::abs(tiles_.axes[1].strides[slot]);
      return down != 0 && down < std::abs(tiles_.axes[0].strides[slot]);
    };
    const bool transposed = is_transposed(x_slot) || is_transposed(y_slot) || is_transposed(z_slot);
    columns_ = Cut(tiles_, 0, transposed ? transposed_width : tile_area);
    rows_ = Cut(tiles_, 1, tile_area / columns_.piece);
  }

  [[nodiscard]] std::int64_t tile_count() const { return tiles_.size; }

  Findings operator()(std::int64_t begin, std::int64_t end) const {
    TiledOperand x = operand(x_slot, Scratch::x_tile);
    TiledOperand y = operand(y_slot, Scratch::y_tile);
    const TiledOperand z = operand(z_slot, Scratch::z_tile);
    const bool flat = columns_.piece == columns_.whole.extent;
    Odometer place(tiles_, begin);
    for (std::int64_t tile = begin; tile < end; ++tile, place.advance()) {
      const TileShape shape{rows_.length_at(place), columns_.length_at(place), flat};
      const Tile from_x = has(x_slot) ? x.read(place.offsets[x_slot], shape) : Tile{nullptr, 0};
      const Tile from_y = has(y_slot) ? y.read(place.offsets[y_slot], shape) : Tile{nullptr, 0};
      const Tile target = z.target(place.offsets[z_slot], shape);
      for (std::int64_t row = 0; row < (flat ? 1 : shape.rows); ++row) {
        sampler_.kernel(plan_, {place.index + row * rows_.whole.index_stride,
                                flat ? shape.rows * shape.columns : shape.columns,
                                from_x.data + row * from_x.pitch * size_of(sampler_.input),
                                from_y.data + row * from_y.pitch * size_of(sampler_.input),
                                target.data + row * target.pitch * size_of(sampler_.output)});
      }
      static_cast<void>(z.commit(target, place.offsets[z_slot], shape));
    }
    return {};
  }

 private:
  [[nodiscard]] bool has(Slot slot) const { return plan_.views[slot].buffer != nullptr; }

  /// An input that the plan lacks gets z's view, and is never read.
  [[nodiscard]] TiledOperand operand(Slot slot, Scratch kind) const {
    return {plan_.views[has(slot) ? slot : z_slot],
            {rows_.whole.strides[slot], columns_.whole.strides[slot]},
            slot == z_slot ? sampler_.output : sampler_.input,
            kind};
  }

  const RandomPlan& plan_;
  const Sampler& sampler_;
  Loop tiles_;
  Cut columns_;
  Cut rows_;
};

}  // namespace

template <>
Outcome run(const RandomPlan& plan, const RunOptions& options) {
  const Sampler sampler = sampler_of(plan);
  const TiledDraw tiled(plan, sampler);
  const Team team(Team::worth(plan.loop.size * sampler.cost, options.threads));
  return {.findings = team.share(tiled.tile_count(), tiled)};
}

}  // namespace opx::cpu
