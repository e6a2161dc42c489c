#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "backends/cpu/fusion/pipeline.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// Up to this step, computing the elements in between is quicker than leaving them out.
constexpr std::int64_t widest_filled_step = 32;

/// What a plan keeps from run to run.
struct CompiledPlan {
  explicit CompiledPlan(const FusedPlan& plan) : program(plan), pipeline(program, found_non_finite) {}

  /// The kernels belong to this instruction set.
  const char* target = target_name();
  std::atomic<bool> found_non_finite{false};
  Program program;
  Pipeline pipeline;
};

/// The plan's own pipeline for a thread that runs the pass alone, or else a new one.
class StartedPipeline {
 public:
  StartedPipeline(CompiledPlan& compiled, bool is_alone)
      : own_(is_alone ? nullptr : std::make_unique<Pipeline>(compiled.program, compiled.found_non_finite)),
        pipeline_(is_alone ? &compiled.pipeline : own_.get()) {
    pipeline_->start();
  }

  Pipeline* operator->() const { return pipeline_; }

 private:
  std::unique_ptr<Pipeline> own_;
  Pipeline* pipeline_;
};

/// Computes the tiles of a closing reduction, so that the reduction runs just as it would over an array.
class FusedTiles final : public TileSource {
 public:
  FusedTiles(CompiledPlan& compiled, bool is_alone)
      : plan_(*compiled.program.plan.closing), pipeline_(compiled, is_alone) {}

  [[nodiscard]] bool is_watched() const override { return pipeline_->watches(); }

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
      pipeline_->produce(offset, outer.extent * pitch, storage);
    } else {
      for (std::int64_t line = 0; line < outer.extent; ++line) {
        for (std::int64_t i = 0; i < (fills ? 1 : inner.extent); ++i) {
          pipeline_->produce(offset + line * outer.step + i * inner.step, fills ? pitch : 1,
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
  StartedPipeline pipeline_;
};

void write_pass(CompiledPlan& compiled, int threads) {
  const FusedPlan& plan = compiled.program.plan;
  const std::int64_t tile = compiled.program.tile;
  const Team team(Team::worth(plan.row_length > 1 ? 2 * plan.size : plan.size, threads));
  team.for_each_range(divide_up(plan.size, tile), [&](std::int64_t begin, std::int64_t end) {
    const StartedPipeline pipeline(compiled, team.size() == 1);
    pipeline->write(begin * tile, std::min(end * tile, plan.size) - begin * tile);
  });
}

CompiledPlan& compiled_for(const FusedPlan& plan) {
  const auto* const earlier = static_cast<const CompiledPlan*>(plan.compiled.get());
  if (earlier == nullptr || earlier->target != target_name())
    plan.compiled = std::make_shared<CompiledPlan>(plan);
  return *static_cast<CompiledPlan*>(plan.compiled.get());
}

}  // namespace

template <>
Outcome run(const FusedPlan& plan, const RunOptions& options) {
  CompiledPlan& compiled = compiled_for(plan);
  compiled.found_non_finite.store(false, std::memory_order_relaxed);
  if (plan.closing != nullptr) {
    const int threads = Team::worth(plan.size, options.threads);
    reduce_tiles(*plan.closing, threads,
                 [&compiled, threads] { return std::make_unique<FusedTiles>(compiled, threads == 1); });
  } else {
    write_pass(compiled, options.threads);
  }
  const std::int64_t flag = compiled.found_non_finite ? 1 : 0;
  if (plan.checks_results()) std::memcpy(address_of(plan.non_finite_flag), &flag, sizeof flag);
  return {};
}

}  // namespace opx::cpu
