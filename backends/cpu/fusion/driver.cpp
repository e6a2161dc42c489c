#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "backends/cpu/fusion/pipeline.hpp"
#include "backends/cpu/map/span_runner.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// Up to this step, computing the elements in between is quicker than leaving them out.
constexpr std::int64_t widest_filled_step = 32;

/// Computes the tiles of a closing reduction, so that the reduction runs just as it would over an array.
class FusedTiles final : public TileSource {
 public:
  explicit FusedTiles(const Program& program) : plan_(*program.plan.closing), pipeline_(program) {}

  [[nodiscard]] bool is_watched() const override { return pipeline_.watches(); }

  Tile read(std::int64_t offset, Strides strides, const TileShape& shape) override {
    const DType stored = plan_.x.dtype == DType::boolean ? DType::u8 : plan_.x.dtype;
    const std::int64_t size = size_of(stored);
    struct Side {
      std::int64_t extent;
      std::int64_t step;
    };
    Side outer{shape.rows, shape.rows > 1 ? strides.row : 0};
    Side inner{shape.columns, shape.columns > 1 ? strides.column : 0};
    const bool turned = inner.step == 0 || (outer.step != 0 && outer.step < inner.step);
    if (turned) std::swap(outer, inner);

    const bool fills = inner.step <= widest_filled_step;
    const std::int64_t pitch = fills ? (inner.extent - 1) * inner.step + 1 : inner.extent;
    std::byte* const storage = scratch(Scratch::produced, outer.extent * pitch * size);
    if (fills && outer.step == pitch) {
      pipeline_.produce(offset, outer.extent * pitch, storage);
    } else {
      for (std::int64_t line = 0; line < outer.extent; ++line) {
        for (std::int64_t i = 0; i < (fills ? 1 : inner.extent); ++i) {
          pipeline_.produce(offset + line * outer.step + i * inner.step, fills ? pitch : 1,
                            storage + (line * pitch + i) * size);
        }
      }
    }
    const std::int64_t step = fills ? inner.step : 1;
    return TiledOperand(storage, stored, turned ? Strides{step, pitch} : Strides{pitch, step}, plan_.compute,
                        Scratch::x_tile)
        .read(0, shape);
  }

 private:
  const ReducePlan& plan_;
  Pipeline pipeline_;
};

void write_pass(const Program& program, const RunOptions& options) {
  const FusedPlan& plan = program.plan;
  const std::int64_t size = size_of(plan.z.view.dtype);
  std::byte* const z = address_of(plan.z.view);
  const bool is_dense = plan.z.loop.rank == 1 && plan.z.loop.axes[0].strides[x_slot] == 1;
  const bool in_place =
      std::ranges::any_of(plan.arrays, [z](const FusedArray& array) { return address_of(array.view) == z; });
  const bool stream = plan.size * size >= least_streamed_bytes && !in_place &&
                      reinterpret_cast<std::uintptr_t>(z) % max_vector_bytes == 0;
  const std::int64_t piece = 8 * program.tile;
  const auto work = [&](std::int64_t begin, std::int64_t end) {
    Pipeline pipeline(program);
    for (std::int64_t first = begin * piece; first < std::min(end * piece, plan.size); first += piece) {
      const std::int64_t count = std::min(piece, plan.size - first);
      std::byte* const target = is_dense ? z + first * size : scratch(Scratch::produced, count * size);
      pipeline.produce(first, count, target, is_dense && stream);
      if (!is_dense) scatter_elements(plan.z, first, count, target);
    }
    if (stream) hwy::FlushStream();
  };
  Team(Team::worth(plan.size, options.threads)).for_each_range(divide_up(plan.size, piece), work);
}

}  // namespace

template <>
Outcome run(const FusedPlan& plan, const RunOptions& options) {
  const Program program(plan);
  if (plan.closing != nullptr) {
    reduce_tiles(*plan.closing, options.threads, [&] { return std::make_unique<FusedTiles>(program); });
  } else {
    write_pass(program, options);
  }
  const std::int64_t flag = program.found_non_finite ? 1 : 0;
  if (plan.checks_results()) std::memcpy(address_of(plan.non_finite_flag), &flag, sizeof flag);
  return {};
}

}  // namespace opx::cpu
