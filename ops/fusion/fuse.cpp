// A fused pass only reports that some step gave a NaN or Inf. The steps then run one by one, so that a panic,
// its provenance and its dump are those of the unfused ops.

#include "opx/fuse.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "array/shard.hpp"
#include "executioner/dispatch.hpp"
#include "ops/fusion/passes.hpp"
#include "ops/fusion/trace_cache.hpp"
#include "opx/workspace.hpp"

namespace opx {
namespace fusion {
namespace {

/// This row isn't in the op table. It only names fused calls in reports and messages.
constexpr Op fused_op{.name = "fused",
                      .op_class = OpClass::fused,
                      .dtypes = dtypes::storable,
                      .operands = {"x", "y", "w"},
                      .own_dtype_mask = 0b110,
                      .own_dtypes = dtypes::storable};

class FusedCall {
 public:
  FusedCall(TracedFunction& traced, std::span<Array> results, const Site& site)
      : traced_(traced), trace_(traced.trace), results_(results), site_(site) {}

  void run(std::span<const Array> outs) {
    const Mode mode = current_mode(settings());
    // Without fusion, a step that the results don't need would still run, and could panic.
    const bool runs_every_step = has_any(mode, Mode::any_panic) && traced_.has_unneeded_steps;
    if (runs_every_step) return run_stepwise(outs, true);
    if (has_shards.load(std::memory_order_relaxed)) {
      if (const Shard* const shard = any_shard(outs)) return run_sharded(*shard, outs);
    }
    if (trace_.runs_stepwise || has_any(mode, Mode::ranges)) return run_stepwise(outs);
    Schedule& schedule = traced_.schedule_for(outs);
    if (schedule.passes.empty()) return run_stepwise(outs);

    const std::vector<std::size_t>& places = traced_.needed_inputs;
    Call call{&fused_op, site_, {}, places.size() - std::min(places.size(), input_slots)};
    for (std::size_t i = 0; i < places.size() - call.more_inputs; ++i)
      call.inputs[i] = *traced_.inputs[places[i]];
    const std::vector<Array> unfused = has_any(mode, Mode::shadow) ? run_for_shadow() : std::vector<Array>();
    std::vector<Array> backups;
    bool is_clean = true;
    results_[0] = dispatch(call, outs[0], {}, [&](Execution& execution) {
      is_clean = PassRunner(execution, traced_, schedule, outs, backups).run(results_);
    });
    for (std::size_t i = 0; i < unfused.size(); ++i) shadow::hand_over(unfused[i], results_[i]);
    if (is_clean) return;
    std::ranges::fill(traced_.resident, Array());
    const ExactModeScope unrecorded(mode & Mode::any_panic);
    // The one result is used again, which saves its memory.
    const Array first = results_[0];
    run_stepwise(results_.size() == 1 ? std::span(&first, 1) : outs);
  }

 private:
  [[nodiscard]] const Shard* any_shard(std::span<const Array> outs) const {
    for (const Array& out : outs) {
      if (const Shard* const shard = shard_of(out)) return shard;
    }
    for (const std::size_t place : traced_.needed_inputs) {
      if (const Shard* const shard = shard_of(*traced_.inputs[place])) return shard;
    }
    return nullptr;
  }

  /// A reduction may cross ranks, which only its own op can do, and several results may be sharded
  /// differently.
  void run_sharded(const Shard& shard, std::span<const Array> outs) {
    if (traced_.has_reductions || results_.size() > 1) return run_stepwise(outs);
    const std::vector<std::size_t>& places = traced_.needed_inputs;
    ShardedCall call{.op = fused_op.name, .sharding = Sharding::by_element, .out = outs[0], .site = site_};
    for (const std::size_t place : places) call.operands.push_back(*traced_.inputs[place]);
    call.on_parts = [&](const std::vector<Array>& parts, const Array& target) {
      for (std::size_t i = 0; i < parts.size(); ++i) traced_.inputs[places[i]] = &parts[i];
      run({&target, 1});
      std::ranges::fill(traced_.resident, Array());
      return std::move(results_[0]);
    };
    results_[0] = shard.partition->run(call);
  }

  /// `shadow` needs each step's result, so the steps run one by one as well, unseen by any other mode. It
  /// returns nothing on a GPU, or if a step is refused: the fused call then throws its own error.
  [[nodiscard, gnu::cold]] std::vector<Array> run_for_shadow() const {
    for (const std::size_t place : traced_.needed_inputs) {
      if (!is_cpu(traced_.inputs[place]->device())) return {};
    }
    const NoWorkspaceScope unattached;
    std::vector<Array> unfused(results_.size());
    FusedCall steps(traced_, unfused, site_);
    steps.is_for_shadow_ = true;
    try {
      steps.run_stepwise({});
    } catch (const Panic&) {
      throw;  // It is that of an earlier op on a GPU.
    } catch (const std::exception&) {
      return {};
    }
    return unfused;
  }

  void run_stepwise(std::span<const Array> outs, bool runs_every_step = false) {
    const std::vector<TracedValue>& values = trace_.values;
    const auto runs = [&](std::size_t i) {
      return values[i].is_step() && (runs_every_step || traced_.is_needed[i]);
    };
    std::vector<Array> known(values.size());
    std::vector<int> uses(values.size());
    for (const std::size_t result : trace_.results) ++uses[result];
    std::size_t last = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (traced_.inputs[i] != nullptr) known[i] = *traced_.inputs[i];
      if (!runs(i)) continue;
      last = i;
      for (const std::size_t operand : values[i].arrays) ++uses[operand];
    }
    // Only the last step may write an `out`, since that may overlap an input.
    const bool last_takes_out = outs.size() == 1 && outs[0].has_value() && last == trace_.results[0] &&
                                values[last].op->by_name.takes_out;

    for (std::size_t i = 0; i <= last; ++i) {
      if (!runs(i)) continue;
      const TracedValue& step = values[i];
      std::vector<Array> operands;
      for (const std::size_t operand : step.arrays) {
        operands.push_back(known[operand]);
        if (--uses[operand] == 0) known[operand] = {};
      }
      Attributes attributes = step.attributes;
      for (std::size_t slot = 0; slot < input_slots; ++slot) {
        if (step.scalars[slot]) put(attributes, step.op->operands[slot], *step.scalars[slot]);
      }
      if (i == last && last_takes_out) attributes["out"] = outs[0];
      const Mode asked = step.mode.value_or(mode());
      const ExactModeScope scope(is_for_shadow_ ? asked & Mode::shadow : asked);
      known[i] = execute(step.op->name, operands, attributes, step.site)[0];
    }
    for (std::size_t i = 0; i < results_.size(); ++i) results_[i] = known[trace_.results[i]];
    if (!last_takes_out) copy_results_to(outs);
  }

  void copy_results_to(std::span<const Array> outs) {
    for (std::size_t i = 0; i < outs.size(); ++i) {
      if (!outs[i].has_value()) continue;
      if (shard_of(outs[i]) == nullptr) state_for(fused_op.name, outs[i], site_);
      check_fused_out({&fused_op, site_, {}}, outs[i], results_[i].dtype(), results_[i].shape());
    }
    for (std::size_t i = 0; i < outs.size(); ++i) {
      if (!outs[i].has_value()) continue;
      outs[i].assign(results_[i], site_);
      results_[i] = outs[i];
    }
  }

  TracedFunction& traced_;
  const FusionTrace& trace_;
  std::span<Array> results_;
  const Site& site_;
  bool is_for_shadow_ = false;
};

}  // namespace
}  // namespace fusion

detail::FusedFunction::FusedFunction(Function function)
    : function_(std::make_shared<const Function>(std::move(function))) {}

void detail::FusedFunction::run(std::span<const Array> arguments, std::span<const Array> outs,
                                std::span<Array> results, const Site& site) const {
  const char* const name = fusion::fused_op.name;
  if (!function_) refuse<ScopeError>(name, site, "the function was moved from.");
  if (active_tracer != nullptr) {
    if (std::ranges::any_of(outs, &Array::has_value))
      refuse<ConfigError>(name, site, "inside a fused function, it can't have an out.");
    return (*function_)(arguments, results);
  }
  for (const Array& argument : arguments) {
    const ArrayState* const state = ArrayAccess::state(argument);
    if (state == nullptr || (state->guarded && !state->is_sharded)) state_for(name, argument, site);
  }
  // Each call traces anew, since what the function captures may have changed.
  fusion::TraceLoan loan(function_.get());
  loan.traced().begin_call(*function_, arguments, results, site);
  fusion::FusedCall(loan.traced(), results, site).run(outs);
  loan.give_back();
}

}  // namespace opx
