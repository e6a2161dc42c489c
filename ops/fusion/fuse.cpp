// A call of a fused function. The pass only says that some step gave a NaN or Inf. The steps then run alone,
// so that a panic, its story and its dump are those of the unfused ops.

#include "opx/fuse.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "array/shard.hpp"
#include "executioner/ancestry.hpp"
#include "executioner/execution.hpp"
#include "executioner/fusion/tracer.hpp"
#include "ops/elementwise/conditions.hpp"
#include "ops/reduce/reduction_op.hpp"

namespace opx {
namespace {

/// Only reports know it.
constexpr Op fused_op{.name = "fused",
                      .op_class = OpClass::fused,
                      .dtypes = dtypes::storable,
                      .operands = {"x", "y", "w"},
                      .apart = 0b110,
                      .apart_dtypes = dtypes::storable};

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
/// Fewer elements are no trouble in any layout.
constexpr std::int64_t least_scattered = 4096;

/// Whether reduced and kept axes take turns more than once, and the innermost turn is short.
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
    const Mode given = mode();
    // The steps also say what is wrong with a shape, and know what to make of no elements.
    if (trace_.runs_stepwise || has_any(given, Mode::ranges) || !find_shapes())
      return run_stepwise(last(), out);
    run_small_steps();
    if (size_at(mapped()) >= least_scattered && is_scattered(out)) return run_stepwise(last(), out);
    const auto [result, suspect] = run_pass(out, has_any(given, Mode::any_panic));
    if (!suspect) return result;
    const ModeScope unrecorded(given & Mode::any_panic);
    return run_stepwise(last(), result);
  }

 private:
  [[nodiscard]] std::size_t last() const { return values_.size() - 1; }
  /// The value that the pass writes or reduces.
  [[nodiscard]] std::size_t mapped() const { return trace_.closing ? values_.back().operands[0] : last(); }
  [[nodiscard]] const Dims& shape() const { return shapes_[mapped()]; }
  [[nodiscard]] bool is_pending(std::size_t place) const {
    return values_[place].op != nullptr && !known_[place].has_value();
  }

  /// How often each value is used on the way from the known ones to `wanted`.
  [[nodiscard]] std::vector<int> uses_for(std::size_t wanted) const {
    std::vector<int> uses(wanted + 1);
    uses[wanted] = 1;
    for (std::size_t i = wanted + 1; i-- > 0;) {
      if (uses[i] == 0 || !is_pending(i)) continue;
      for (const std::size_t operand : values_[i].operands) ++uses[operand];
    }
    return uses;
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
      results[i] = execute(step.op->name, operands, attributes, step.site)[0];
      if (writes_out && !takes_out) results[i] = copy_into(out, results[i]);
    }
    return results[wanted];
  }

  /// A closing reduction may cross ranks, which only its own op can do.
  [[nodiscard]] Array run_sharded(const Array& out) const {
    if (trace_.closing) return run_stepwise(last(), out);
    ShardedCall call{fused_op.name, name_of(fused_op.op_class), {}, {}, out, site_, {}};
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

  /// False if there is no pass to run.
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

  /// That which the steps would give, each by the rule of `Execution::prepare`.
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

  /// Whether a pass on the CPU would meet its elements in runs so short that the steps are faster alone.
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
    Execution execution(call, out);
    for (const Array& array : std::span(given).last(call.more_inputs))
      execution.admit(array, array.dtype(), "an operand");

    const TracedReduction* const closing = trace_.closing ? &*trace_.closing : nullptr;
    const AxisMask axes = closing != nullptr ? checked_axes(call, closing->axes, shape().size()) : 0;
    const Order order = out.has_value() && closing == nullptr ? out.order() : order_of(uses);
    const Array& result = execution.prepare(
        values_.back().dtype, closing != nullptr ? reduced_shape(shape(), axes, closing->keep_dims) : shape(),
        order);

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
          known_[i] = resident = with_story_of(known_[i], copy_aside(execution, resident));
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
    const Array alarm = watches ? execution.answer() : Array();
    if (watches) point_at(plan.alarm, state_of(alarm));
    execution.run_aside(plan);

    bool suspect = watches && execution.read(alarm) != 0;
    if (watches && closing != nullptr && dtypes::floats.has(result.dtype()))
      suspect =
          suspect || execution.count(result, compile(cond::finite(), result.dtype(), call)) < result.size();
    return {execution.finish(), suspect};
  }

  /// The steps may have to read an operand again, unless nothing is watched.
  [[nodiscard]] bool clashes(const Array& operand, const Array& resident, const Array& out,
                             const Array& result, bool watches) const {
    if (watches && may_overlap(state_of(operand), state_of(out))) return true;
    const bool in_place = !watches && !trace_.closing && resident.dtype() == result.dtype() &&
                          same_elements(state_of(resident), state_of(result));
    return !in_place && may_overlap(state_of(resident), state_of(result));
  }

  static Array copy_aside(Execution& execution, const Array& resident) {
    const Array copy = execution.temporary(resident.dtype(), resident.shape(), resident.order());
    execution.copy(resident, copy);
    execution.note_copy(copy);
    return copy;
  }

  const FusionTrace& trace_;
  const std::vector<TracedValue>& values_;
  Site site_;
  /// The arrays, and the results of steps that have run alone.
  std::vector<Array> known_;
  std::vector<Dims> shapes_;
};

}  // namespace

struct detail::FusedFunction::Traces {
  const FusionTrace& trace_for(std::span<const Array> arguments, const Site& site) {
    std::vector<DType> dtypes{default_dtype()};  // `where` gives it to two numbers.
    for (const Array& argument : arguments)
      dtypes.push_back(shard_of(argument) != nullptr ? argument.dtype()
                                                     : state_for(fused_op.name, argument, site).dtype);
    const std::lock_guard lock(mutex);
    const auto found = by_dtypes.find(dtypes);
    if (found != by_dtypes.end()) return found->second;
    return by_dtypes.emplace(dtypes, Tracer::trace(function, arguments, site)).first->second;
  }

  Function function;
  std::mutex mutex;
  std::map<std::vector<DType>, FusionTrace> by_dtypes;
};

detail::FusedFunction::FusedFunction(Function function) : traces_(std::make_shared<Traces>()) {
  traces_->function = std::move(function);
}

Array detail::FusedFunction::run(std::span<const Array> arguments, const Array& out, const Site& site) const {
  if (!traces_) refuse<ScopeError>(fused_op.name, site, "the function was moved from.");
  if (active_tracer == nullptr)
    return FusedCall(traces_->trace_for(arguments, site), arguments, site).run(out);
  if (out.has_value())
    refuse<ConfigError>(fused_op.name, site, "inside a fused function, it can't have an out.");
  return traces_->function(arguments);
}

}  // namespace opx
