// A fused pass only reports that some step gave a NaN or Inf. The steps then run one by one, so that a panic,
// its provenance and its dump are those of the unfused ops.

#include "opx/fuse.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "array/shard.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/fusion/tracer.hpp"
#include "executioner/panic/provenance.hpp"
#include "ops/elementwise/conditions.hpp"

namespace opx {
namespace {

/// This row isn't in the op table. It only names fused calls in reports and messages.
constexpr Op fused_op{.name = "fused",
                      .op_class = OpClass::fused,
                      .dtypes = dtypes::storable,
                      .operands = {"x", "y", "w"},
                      .own_dtype_mask = 0b110,
                      .own_dtypes = dtypes::storable};

FusedArray as_fused(const ArrayState& array, const Dims& shape, Order order) {
  FusedArray fused;
  point_at(fused.view, array);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = order == Order::f ? i : shape.size() - 1 - i;
    const std::int64_t stride = broadcast_stride(array.layout, axis, shape.size());
    Axis* const inner = fused.loop.rank > 0 ? fused.loop.end() - 1 : nullptr;
    if (inner != nullptr && inner->strides[x_slot] * inner->extent == stride) {
      inner->extent *= shape[axis];
      fused.loop.size *= shape[axis];
    } else {
      fused.loop.add({shape[axis], {stride}, 0});
    }
  }
  return fused;
}

constexpr std::int64_t short_run = 64;
/// A pass over fewer elements than this is fused whatever its layout.
constexpr std::int64_t least_scattered = 4096;

/// Returns whether reduced and kept axes alternate more than once, with a short innermost run.
bool interleaves_short_runs(const Dims& shape, AxisMask axes, Order order) {
  std::int64_t innermost = 1;
  int turns = 0;
  bool reduced = false;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = order == Order::f ? i : shape.size() - 1 - i;
    if (shape[axis] == 1) continue;
    if (std::exchange(reduced, has_axis(axes, axis)) != has_axis(axes, axis) || turns == 0) ++turns;
    if (turns == 1) innermost *= shape[axis];
  }
  return turns > 2 && innermost < short_run;
}

class FusedCall {
 public:
  FusedCall(const FusionTrace& trace, std::span<const Array> arguments, const Site& site)
      : trace_(trace), values_(trace.values), site_(site), known_(values_.size()) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const TracedValue& value = values_[i];
      if (value.op == nullptr && value.kind == FusedValue::Kind::array)
        known_[i] = value.captured.has_value() ? value.captured : arguments[value.argument];
    }
  }

  Array run(const Array& out) {
    if (has_shards.load(std::memory_order_relaxed)) {
      const auto is_sharded = [](const Array& array) { return shard_of(array) != nullptr; };
      if (std::ranges::any_of(known_, is_sharded) || is_sharded(out)) return run_sharded(out);
    }
    const bool watches = has_any(mode(), Mode::any_panic);
    // Without fusion, a step that the result doesn't need would still run, and could panic.
    if (watches && has_unused_steps()) return run_every_step(out);
    // The unfused steps also report bad shapes and handle empty arrays.
    if (trace_.runs_stepwise || has_any(mode(), Mode::ranges) || !find_shapes())
      return run_stepwise(last(), out);
    run_small_steps();
    if (size_at(mapped()) >= least_scattered && is_scattered(out)) return run_stepwise(last(), out);
    const auto [result, suspect] = run_pass(out, watches);
    if (!suspect) return result;
    const ExactModeScope unrecorded(mode() & Mode::any_panic);
    return run_stepwise(last(), result);
  }

 private:
  [[nodiscard]] std::size_t last() const { return trace_.result; }
  /// Returns the index of the value that the pass writes or reduces.
  [[nodiscard]] std::size_t mapped() const { return trace_.closing ? values_[last()].operands[0] : last(); }
  [[nodiscard]] const Dims& shape() const { return shapes_[mapped()]; }
  [[nodiscard]] bool is_pending(std::size_t place) const {
    return values_[place].op != nullptr && !known_[place].has_value();
  }

  /// Counts the uses of each value in computing `wanted` from the known values.
  [[nodiscard]] std::vector<int> uses_for(std::size_t wanted) const {
    std::vector<int> uses(wanted + 1);
    uses[wanted] = 1;
    for (std::size_t i = wanted + 1; i-- > 0;) {
      if (uses[i] == 0 || !is_pending(i)) continue;
      for (const std::size_t operand : values_[i].operands) ++uses[operand];
    }
    return uses;
  }

  [[nodiscard]] bool has_unused_steps() const {
    const std::vector<int> uses = uses_for(last());
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (is_pending(i) && (i > last() || uses[i] == 0)) return true;
    }
    return false;
  }

  Array run_every_step(const Array& out) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (is_pending(i)) known_[i] = run_stepwise(i);
    }
    return out.has_value() ? copy_into(out, known_[last()]) : known_[last()];
  }

  [[nodiscard]] Array run_stepwise(std::size_t wanted, const Array& out = {}) const {
    std::vector<int> uses = uses_for(wanted);
    std::vector<Array> results = known_;
    for (std::size_t i = 0; i <= wanted; ++i) {
      if (uses[i] == 0 || !is_pending(i)) continue;
      const TracedValue& step = values_[i];
      std::vector<Array> operands;
      for (const std::size_t operand : step.arrays) {
        operands.push_back(results[operand]);
        if (--uses[operand] == 0) results[operand] = {};
      }
      const bool writes_out = i == wanted && out.has_value();
      const bool takes_out = writes_out && step.kind != FusedValue::Kind::cast;
      Attributes attributes = step.attributes;
      if (takes_out) attributes["out"] = out;
      const ExactModeScope scope(step.mode.value_or(mode()));
      results[i] = execute(step.op->name, operands, attributes, step.site)[0];
      if (writes_out && !takes_out) results[i] = copy_into(out, results[i]);
    }
    return results[wanted];
  }

  /// A closing reduction may cross ranks, which only its own op can do.
  [[nodiscard]] Array run_sharded(const Array& out) const {
    if (trace_.closing) return run_stepwise(last(), out);
    ShardedCall call{.op = fused_op.name, .sharding = Sharding::by_element, .out = out, .site = site_};
    const Shard* shard = shard_of(out);
    const std::vector<int> uses = uses_for(last());
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] == 0 || !known_[i].has_value()) continue;
      places.push_back(i);
      call.operands.push_back(known_[i]);
      if (shard == nullptr) shard = shard_of(known_[i]);
    }
    call.on_parts = [&](const std::vector<Array>& parts, const Array& target) {
      FusedCall own = *this;
      own.known_.assign(known_.size(), {});
      for (std::size_t i = 0; i < parts.size(); ++i) own.known_[places[i]] = parts[i];
      return own.run(target);
    };
    return shard != nullptr ? shard->partition->run(call) : call.on_parts(call.operands, out);
  }

  [[nodiscard]] Array copy_into(const Array& out, const Array& result) const {
    if (out.shape() != result.shape()) {
      refuse<ShapeError>(fused_op.name, site_,
                         fmt::format("out is {}, but the result is {}. Pass an out of that shape.",
                                     to_string(out.shape()), to_string(result.shape())));
    }
    out.assign(result, site_);
    return out;
  }

  /// Broadcasts the shapes of the values. Returns false if there is no pass to run.
  bool find_shapes() {
    const std::vector<int> uses = uses_for(mapped());
    shapes_.resize(uses.size());
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] == 0) continue;
      if (known_[i].has_value()) shapes_[i] = known_[i].shape();
      for (const std::size_t operand : values_[i].operands) {
        std::optional<Dims> both = broadcast_shapes(shapes_[i], shapes_[operand]);
        if (!both || shape_problem(*both)) return false;
        shapes_[i] = std::move(*both);
      }
    }
    return is_pending(mapped()) && size_at(mapped()) > 0 &&
           (!trace_.closing || axis_mask(trace_.closing->axes, shape().size()));
  }

  [[nodiscard]] std::int64_t size_at(std::size_t place) const {
    std::int64_t size = 1;
    for (const std::int64_t extent : shapes_[place]) size *= extent;
    return size;
  }

  /// A step whose result is broadcast would be repeated for each element of the pass.
  void run_small_steps() {
    const std::vector<int> uses = uses_for(mapped());
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] > 0 && is_pending(i) && size_at(i) < size_at(mapped())) known_[i] = run_stepwise(i);
    }
  }

  /// Returns the order that the unfused steps would give, each by the rule of `Execution::prepare`.
  [[nodiscard]] Order order_of(const std::vector<int>& uses) const {
    std::vector<StrideOrder> orders(uses.size());
    Order order = Order::c;
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] > 0 && known_[i].has_value()) orders[i] = layout_of(known_[i]).order;
      if (uses[i] == 0 || !is_pending(i)) continue;
      const auto is_full = [&](std::size_t operand) { return shapes_[operand] == shapes_[i]; };
      const bool any_is_full = std::ranges::any_of(values_[i].arrays, is_full);
      const auto allows_f = [&](std::size_t operand) {
        return orders[operand] == StrideOrder::f || (any_is_full && !is_full(operand));
      };
      order = std::ranges::all_of(values_[i].arrays, allows_f) ? Order::f : Order::c;
      if (order == Order::f) orders[i] = dense_layout(shapes_[i], order).order;
    }
    return order;
  }

  /// Returns whether a pass on the CPU would read runs so short that the unfused steps are faster.
  [[nodiscard]] bool is_scattered(const Array& out) const {
    const std::vector<int> uses = uses_for(mapped());
    const Order order = out.has_value() && !trace_.closing ? out.order() : order_of(uses);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] == 0 || !known_[i].has_value()) continue;
      if (!is_cpu(known_[i].device())) return false;
      const Loop loop = as_fused(state_of(known_[i]), shape(), order).loop;
      if (transposed_axis(loop) > (trace_.closing ? 0 : 1)) return true;
      if (loop.rank > 2 && loop.axes[0].extent * loop.axes[1].extent < short_run) return true;
    }
    return trace_.closing &&
           interleaves_short_runs(shape(), *axis_mask(trace_.closing->axes, shape().size()), order);
  }

  struct Pass {
    Array result;
    bool suspect;
  };

  Pass run_pass(const Array& out, bool watches) {
    const std::vector<int> uses = uses_for(mapped());
    std::vector<Array> given;
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] > 0 && known_[i].has_value()) given.push_back(known_[i]);
    }
    Call call{&fused_op, site_, {}, given.size() - std::min(given.size(), input_slots)};
    std::copy_n(given.begin(), given.size() - call.more_inputs, call.inputs.begin());
    bool suspect = false;
    Array result = dispatch(call, out, {}, [&](Execution& execution) {
      suspect = write_pass(execution, uses, given, out, watches);
    });
    return {std::move(result), suspect};
  }

  /// Returns whether a step may have given a NaN or Inf.
  bool write_pass(Execution& execution, const std::vector<int>& uses, std::span<const Array> given,
                  const Array& out, bool watches) {
    const Call& call = execution.call();
    for (const Array& array : given.last(call.more_inputs))
      execution.admit(array, array.dtype(), "an operand");

    const ReduceStep* const closing = trace_.closing ? &*trace_.closing : nullptr;
    const AxisMask axes = closing != nullptr ? call.checked_axes(closing->axes, shape().size()) : 0;
    const Order order = out.has_value() && closing == nullptr ? out.order() : order_of(uses);
    const Array& result = execution.prepare(
        values_[last()].dtype,
        closing != nullptr ? reduced_shape(shape(), axes, closing->keep_dims) : shape(), order);

    FusedPlan plan;
    plan.size = size_at(mapped());
    std::vector<std::size_t> places(uses.size());
    for (std::size_t i = 0, next = 0; i < uses.size(); ++i) {
      if (uses[i] == 0) continue;
      places[i] = plan.values.size();
      if (known_[i].has_value()) {
        plan.values.push_back({.dtype = values_[i].dtype, .array = plan.arrays.size()});
        Array resident = execution.resident(given[next++]);
        if (out.has_value() && clashes(known_[i], resident, out, result, watches))
          known_[i] = resident = with_provenance_of(known_[i], copy_to_scratch(execution, resident));
        plan.arrays.push_back(as_fused(state_of(resident), shape(), order));
      } else {
        for (std::size_t& operand : plan.values.emplace_back(values_[i]).operands) operand = places[operand];
      }
    }
    ReducePlan reduction;
    if (closing != nullptr) {
      static_cast<Reducing&>(reduction) = closing->reducing;
      reduction.condition = &closing->condition;
      const Array unwritten =
          make_array(nullptr, plan.values.back().dtype, dense_layout(shape(), order), 0, {});
      plan_reduce(state_of(unwritten), nullptr, state_of(result), axes, reduction);
      plan.closing = &reduction;
    } else {
      plan.z = as_fused(state_of(result), shape(), order);
    }
    const Array non_finite_flag = watches ? execution.answer() : Array();
    if (watches) point_at(plan.non_finite_flag, state_of(non_finite_flag));
    execution.run_unchecked(plan);

    if (!watches) return false;
    return execution.read(non_finite_flag) != 0 ||
           (closing != nullptr && dtypes::floats.has(result.dtype()) &&
            execution.count(result, compile(cond::finite(), result.dtype(), call)) < result.size());
  }

  /// Returns whether an operand must be copied first. Under a panic mode, the steps may read it again.
  [[nodiscard]] bool clashes(const Array& operand, const Array& resident, const Array& out,
                             const Array& result, bool watches) const {
    if (watches && may_overlap(state_of(operand), state_of(out))) return true;
    const bool in_place = !watches && !trace_.closing && resident.dtype() == result.dtype() &&
                          same_elements(state_of(resident), state_of(result));
    return !in_place && may_overlap(state_of(resident), state_of(result));
  }

  static Array copy_to_scratch(Execution& execution, const Array& resident) {
    const Array copy = execution.temporary(resident.dtype(), resident.shape(), resident.order());
    execution.copy(resident, copy);
    execution.note_copy(copy);
    return copy;
  }

  const FusionTrace& trace_;
  const std::vector<TracedValue>& values_;
  Site site_;
  /// The input arrays, and the results of the steps that have run unfused.
  std::vector<Array> known_;
  std::vector<Dims> shapes_;
};

}  // namespace

detail::FusedFunction::FusedFunction(Function function)
    : function_(std::make_shared<const Function>(std::move(function))) {}

Array detail::FusedFunction::run(std::span<const Array> arguments, const Array& out, const Site& site) const {
  if (!function_) refuse<ScopeError>(fused_op.name, site, "the function was moved from.");
  if (active_tracer == nullptr) {
    for (const Array& argument : arguments) {
      if (shard_of(argument) == nullptr) state_for(fused_op.name, argument, site);
    }
    // Each call traces anew, since what the function captures may have changed.
    const FusionTrace trace = Tracer::trace(*function_, arguments, site);
    return FusedCall(trace, arguments, site).run(out);
  }
  if (out.has_value())
    refuse<ConfigError>(fused_op.name, site, "inside a fused function, it can't have an out.");
  return (*function_)(arguments);
}

}  // namespace opx
