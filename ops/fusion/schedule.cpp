#include "ops/fusion/schedule.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "array/state.hpp"
#include "executioner/planner.hpp"

namespace opx::fusion {
namespace {

constexpr std::int64_t short_run = 64;
/// A pass over fewer elements than this is fused whatever its layout.
constexpr std::int64_t least_scattered = 4096;
/// The values of a longer row wouldn't stay in the cache from step to step.
constexpr std::int64_t longest_row = 32768;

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

/// Returns the length of a TAD if the TADs are the rows of an array in C order, or else 0.
std::int64_t row_length_of(const Dims& shape, AxisMask axes) {
  std::int64_t length = 1;
  bool has_kept = false;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (has_axis(axes, axis) && has_kept) return 0;
    has_kept = !has_axis(axes, axis);
    if (!has_kept) length *= shape[axis];
  }
  return length;
}

Array layout_only(DType dtype, const Dims& shape, Order order) {
  return make_array(nullptr, dtype, dense_layout(shape, order), 0, {});
}

class Scheduler {
 public:
  Scheduler(const FusionTrace& trace, std::span<const Array* const> inputs, std::span<const Array> outs)
      : trace_(trace),
        values_(trace.values),
        inputs_(inputs),
        outs_(outs),
        is_needed_(needed_values(trace)),
        extents_(values_.size()),
        layouts_(values_.size(), dense_layout({}, Order::c)) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (is_needed_[i] && values_[i].is_step()) steps_.push_back(i);
    }
  }

  Schedule run(bool on_cpu) && {
    // The unfused steps also report bad shapes and handle empty arrays.
    if (!find_extents()) return {};
    Schedule schedule;
    const auto is_fast = [&] {
      return !on_cpu ||
             std::ranges::none_of(schedule.passes, [&](const Pass& pass) { return is_scattered(pass); });
    };
    if (on_cpu && choose_rows()) schedule.passes = cut();
    if (schedule.passes.empty() || !is_fast()) {
      phases_.assign(values_.size(), Phase::before_rows);
      schedule.passes = cut();
      if (!is_fast()) return {};
    }

    std::vector<bool> is_read(values_.size());
    for (std::size_t i = schedule.passes.size(); i-- > 0;) {
      for (const PassArray& input : schedule.passes[i].inputs) {
        if (!is_read[input.place] && !is_result(input.place))
          schedule.passes[i].last_read.push_back(input.place);
        is_read[input.place] = true;
      }
    }
    for (const std::size_t result : trace_.results) schedule.is_read_back.push_back(is_read[result]);
    schedule.extents = std::move(extents_);
    return schedule;
  }

 private:
  /// When a step runs, if there is a pass by rows.
  enum class Phase : std::uint8_t { before_rows, in_rows, after_rows };

  [[nodiscard]] bool is_result(std::size_t place) const {
    return std::ranges::count(trace_.results, place) > 0;
  }
  [[nodiscard]] bool reduces(std::size_t place) const { return values_[place].reduce_step.has_value(); }
  [[nodiscard]] bool in_rows(std::size_t place) const { return phases_[place] == Phase::in_rows; }
  [[nodiscard]] bool is_per_row(std::size_t place) const {
    return in_rows(place) && extents_[place].size < extents_[full_].size;
  }

  /// Returns a handle to nothing unless the value is a result that has an `out`.
  [[nodiscard]] Array out_for(std::size_t place) const {
    const auto found = std::ranges::find(trace_.results, place);
    return found != trace_.results.end() ? outs_[found - trace_.results.begin()] : Array();
  }

  /// Returns false if a shape is wrong or empty.
  bool find_extents() {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (!is_needed_[i]) continue;
      if (inputs_[i] != nullptr) {
        layouts_[i] = layout_of(*inputs_[i]);
        extents_[i].shape = layouts_[i].shape;
      } else if (values_[i].is_step()) {
        if (!find_shape(i)) return false;
        extents_[i].order = order_of(i);
        layouts_[i] = dense_layout(extents_[i].shape, extents_[i].order);
      }
      extents_[i].size = layouts_[i].size;
      if (extents_[i].size == 0) return false;
    }
    return true;
  }

  bool find_shape(std::size_t place) {
    Extents& own = extents_[place];
    for (const std::size_t operand : values_[place].arrays) {
      std::optional<Dims> both = broadcast_shapes(own.shape, extents_[operand].shape);
      if (!both || shape_problem(*both)) return false;
      own.shape = std::move(*both);
    }
    const std::optional<ReduceStep>& step = values_[place].reduce_step;
    if (!step) return true;
    const std::optional<AxisMask> axes = axis_mask(step->axes, own.shape.size());
    if (!axes) return false;
    own.axes = *axes;
    own.shape = reduced_shape(own.shape, *axes, step->keep_dims);
    return true;
  }

  /// Follows the rule of `Execution::prepare`.
  [[nodiscard]] Order order_of(std::size_t place) const {
    const auto is_full = [&](std::size_t operand) {
      return extents_[operand].shape == extents_[place].shape;
    };
    const bool any_is_full = std::ranges::any_of(values_[place].arrays, is_full);
    const auto allows_f = [&](std::size_t operand) {
      return layouts_[operand].order == StrideOrder::f || (any_is_full && !is_full(operand));
    };
    return std::ranges::all_of(values_[place].arrays, allows_f) ? Order::f : Order::c;
  }

  /// Returns the length of the rows that a reduction runs along, or 0 if it can't be in a pass by rows.
  [[nodiscard]] std::int64_t row_length_at(std::size_t reduction) const {
    const Layout& operand = layouts_[values_[reduction].operands[0]];
    const std::int64_t length = row_length_of(operand.shape, extents_[reduction].axes);
    return operand.dense_c && length > 1 && length <= longest_row ? length : 0;
  }

  /// Takes the rows of the largest reduction, or else lets the largest results share a pass. Returns whether
  /// that saves any pass.
  bool choose_rows() {
    std::optional<std::size_t> full;
    const auto is_largest = [&](std::size_t place) {
      return !full || extents_[place].size > extents_[*full].size;
    };
    for (const std::size_t step : steps_) {
      if (!reduces(step) || row_length_at(step) == 0 || !is_largest(values_[step].operands[0])) continue;
      full = values_[step].operands[0];
      row_length_ = row_length_at(step);
      row_shape_ = reduced_shape(extents_[*full].shape, extents_[step].axes, true);
    }
    for (const std::size_t result : trace_.results) {
      if (row_length_ == 1 && !reduces(result) && is_largest(result)) full = result;
    }
    if (!full) return false;
    full_ = *full;

    phases_.assign(values_.size(), Phase::before_rows);
    for (const std::size_t step : steps_) {
      Phase latest = Phase::before_rows;
      for (const std::size_t operand : values_[step].arrays) latest = std::max(latest, phases_[operand]);
      if (latest != Phase::after_rows && stays_within_rows(step)) {
        phases_[step] = Phase::in_rows;
      } else if (latest != Phase::before_rows) {
        phases_[step] = Phase::after_rows;
      }
    }
    const std::vector<bool> is_stored = choose_stored();
    const auto would_end_a_pass = [&](std::size_t step) {
      return in_rows(step) && (is_stored[step] || reduces(step));
    };
    return std::ranges::count_if(steps_, would_end_a_pass) > 1;
  }

  [[nodiscard]] bool stays_within_rows(std::size_t step) const {
    const std::vector<std::size_t>& operands = values_[step].arrays;
    const Extents& full = extents_[full_];
    if (reduces(step)) return extents_[operands[0]].shape == full.shape && row_length_at(step) == row_length_;
    if (extents_[step].shape == full.shape) {
      // Without `keep_dims`, a row's value may be broadcast down the columns instead.
      return std::ranges::all_of(operands, [&](std::size_t operand) {
        return !is_per_row(operand) || broadcast_shapes(extents_[operand].shape, row_shape_) == row_shape_;
      });
    }
    return extents_[step].size * row_length_ == full.size &&
           std::ranges::any_of(operands, [&](std::size_t operand) { return is_per_row(operand); });
  }

  /// Returns which steps are written to memory. Any other is computed by each pass that needs it.
  [[nodiscard]] std::vector<bool> choose_stored() const {
    const std::size_t none = values_.size();
    const std::size_t several = none + 1;
    std::vector<bool> is_stored(values_.size());
    // Each entry is the stored step whose pass needs that value.
    std::vector<std::size_t> users(values_.size(), none);
    for (std::size_t i = steps_.size(); i-- > 0;) {
      const std::size_t step = steps_[i];
      // A step that is broadcast would be repeated for each element of the pass.
      const auto must_be_read = [&](std::size_t operand) {
        if (in_rows(step) || in_rows(operand)) return in_rows(step) != in_rows(operand);
        return !values_[operand].is_step() || reduces(operand) ||
               extents_[operand].size < extents_[step].size;
      };
      // Computing one step twice costs less than storing it, but a chain of them could grow without limit.
      const bool is_shared =
          users[step] == several && !std::ranges::all_of(values_[step].arrays, must_be_read);
      if (is_result(step) || (is_shared && !in_rows(step))) is_stored[step] = true;
      const std::size_t user = is_stored[step] ? step : users[step];
      for (const std::size_t operand : values_[step].arrays) {
        if (must_be_read(operand)) is_stored[operand] = true;
        users[operand] = users[operand] == none || users[operand] == user ? user : several;
      }
    }
    return is_stored;
  }

  [[nodiscard]] std::vector<Pass> cut() const {
    const std::vector<bool> is_stored = choose_stored();
    std::vector<Pass> passes;
    for (const Phase phase : {Phase::before_rows, Phase::in_rows, Phase::after_rows}) {
      std::vector<std::size_t> stored;
      for (const std::size_t step : steps_) {
        if (phases_[step] == phase && is_stored[step]) stored.push_back(step);
      }
      if (phase != Phase::in_rows) {
        for (const std::size_t step : stored) passes.push_back(pass_for(step, is_stored));
      } else if (!stored.empty()) {
        passes.push_back(pass_by_rows(stored));
      }
    }
    return passes;
  }

  [[nodiscard]] Order order_to_write(std::size_t step) const {
    const Array out = out_for(step);
    return out.has_value() ? out.order() : extents_[step].order;
  }

  [[nodiscard]] Pass pass_for(std::size_t stored, const std::vector<bool>& is_stored) const {
    Pass pass;
    pass.outputs = {{stored, stored}};
    const std::size_t last = reduces(stored) ? values_[stored].operands[0] : stored;
    const Extents& own = extents_[last];
    pass.plan.size = own.size;
    pass.order = reduces(stored) ? own.order : order_to_write(stored);
    if (reduces(stored)) {
      pass.reduced = layout_only(values_[last].dtype, own.shape, own.order);
      if (is_stored[last] || !values_[last].is_step()) {
        pass.inputs = {{last, last}};
        return pass;
      }
    }
    std::vector<bool> is_computed(last + 1);
    is_computed[last] = true;
    for (std::size_t i = last + 1; i-- > 0;) {
      if (!is_computed[i]) continue;
      for (const std::size_t operand : values_[i].arrays)
        is_computed[operand] = values_[operand].is_step() && !is_stored[operand];
    }
    for (std::size_t i = 0; i <= last; ++i) {
      if (is_computed[i]) add_step(pass, i, last);
    }
    return pass;
  }

  [[nodiscard]] Pass pass_by_rows(const std::vector<std::size_t>& stored) const {
    Pass pass;
    pass.plan.size = extents_[full_].size;
    pass.plan.row_length = row_length_;
    pass.order = row_length_ > 1 ? Order::c : order_to_write(stored.back());
    pass.outputs = {{stored.back(), stored.back()}};
    for (const std::size_t step : steps_) {
      if (!in_rows(step)) continue;
      add_step(pass, step, is_per_row(step) && !reduces(step) ? step : full_);
      FusedValue& added = pass.plan.values.back();
      if (reduces(step)) {
        added.array = pass.plan.row_reductions.size();
        plan_row_reduction(step, pass.plan.row_reductions.emplace_back());
      }
      if (step == stored.back() || !std::ranges::binary_search(stored, step)) continue;
      pass.plan.more_results.emplace_back().value = pass.plan.values.size() - 1;
      pass.outputs.push_back({step, step});
    }
    return pass;
  }

  void plan_row_reduction(std::size_t step, ReducePlan& plan) const {
    const TracedValue& value = values_[step];
    static_cast<Reducing&>(plan) = value.reduce_step->reducing;
    plan.condition = &value.reduce_step->condition;
    const Array x = layout_only(values_[value.operands[0]].dtype, extents_[full_].shape, Order::c);
    const Array z = layout_only(value.dtype, extents_[step].shape, Order::c);
    plan_reduce(state_of(x), nullptr, state_of(z), extents_[step].axes, plan);
  }

  /// Adds a step to the plan, after those of its operands that aren't in it yet.
  void add_step(Pass& pass, std::size_t step, std::size_t shaped_as) const {
    FusedPlan& plan = pass.plan;
    FusedValue value = values_[step];
    value.per_row = is_per_row(step);
    for (std::size_t& operand : value.operands) {
      const auto serves = [&](std::size_t i) {
        return pass.places[i] == operand &&
               (plan.values[i].kind != FusedValue::Kind::array ||
                extents_[pass.inputs[plan.values[i].array].shaped_as].shape == extents_[shaped_as].shape);
      };
      std::size_t found = 0;
      while (found < pass.places.size() && !serves(found)) ++found;
      if (found == pass.places.size()) add_input(pass, operand, shaped_as);
      operand = found;
    }
    plan.values.push_back(std::move(value));
    pass.places.push_back(step);
  }

  void add_input(Pass& pass, std::size_t place, std::size_t shaped_as) const {
    FusedValue value{
        .dtype = values_[place].dtype, .array = pass.inputs.size(), .per_row = is_per_row(shaped_as)};
    if (values_[place].kind == FusedValue::Kind::number) {
      value.kind = FusedValue::Kind::number;
    } else {
      pass.inputs.push_back({place, shaped_as});
      pass.plan.arrays.emplace_back();
    }
    pass.plan.values.push_back(std::move(value));
    pass.places.push_back(place);
  }

  /// Returns whether a pass on the CPU would move runs so short that the unfused steps are faster.
  [[nodiscard]] bool is_scattered(const Pass& pass) const {
    if (pass.plan.values.empty() || pass.plan.size < least_scattered) return false;
    const bool closes = pass.reduced.has_value();
    const auto hops = [&](const PassArray& array, const Layout& layout, std::size_t most_transposed) {
      Loop loop;
      plan_visit(layout, extents_[array.shaped_as].shape, pass.order, loop);
      return transposed_axis(loop) > most_transposed ||
             (loop.rank > 2 && loop.axes[0].extent * loop.axes[1].extent < short_run);
    };
    for (const PassArray& input : pass.inputs) {
      if (hops(input, layouts_[input.place], closes ? 0 : 1)) return true;
    }
    if (closes)
      return interleaves_short_runs(pass.reduced.shape(), extents_[pass.outputs[0].place].axes, pass.order);
    // A pass that has one result and no rows follows that result's order.
    if (pass.outputs.size() == 1 && pass.plan.row_length == 1) return false;
    return std::ranges::any_of(pass.outputs, [&](const PassArray& output) {
      return extents_[output.place].size == pass.plan.size &&
             hops(output, dense_layout(extents_[output.place].shape, order_to_write(output.place)), 0);
    });
  }

  const FusionTrace& trace_;
  const std::vector<TracedValue>& values_;
  std::span<const Array* const> inputs_;
  std::span<const Array> outs_;
  std::vector<bool> is_needed_;
  /// The places of the steps that the results depend on.
  std::vector<std::size_t> steps_;
  std::vector<Extents> extents_;
  /// The inputs' own layouts, and those that the unfused steps would give.
  std::vector<Layout> layouts_;

  std::vector<Phase> phases_;
  /// The pass by rows has the shape of the value at this place.
  std::size_t full_ = 0;
  std::int64_t row_length_ = 1;
  /// That shape, with 1 for each axis along a row.
  Dims row_shape_;
};

}  // namespace

std::vector<bool> needed_values(const FusionTrace& trace) {
  std::vector<bool> is_needed(trace.values.size());
  for (const std::size_t result : trace.results) is_needed[result] = true;
  for (std::size_t i = is_needed.size(); i-- > 0;) {
    if (!is_needed[i]) continue;
    for (const std::size_t operand : trace.values[i].operands) is_needed[operand] = true;
  }
  return is_needed;
}

Schedule make_schedule(const FusionTrace& trace, std::span<const Array* const> inputs,
                       std::span<const Array> outs, bool on_cpu) {
  return Scheduler(trace, inputs, outs).run(on_cpu);
}

void plan_visit(const Layout& layout, const Dims& shape, Order order, Loop& loop) {
  loop.rank = 0;
  loop.size = 1;
  if (order == Order::c && layout.dense_c && layout.shape == shape) return loop.add({layout.size, {1}, 0});
  const std::span<const std::int64_t> extents(shape);
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const std::size_t axis = order == Order::f ? i : extents.size() - 1 - i;
    const std::int64_t stride = broadcast_stride(layout, axis, extents.size());
    Axis* const inner = loop.rank > 0 ? loop.end() - 1 : nullptr;
    if (inner != nullptr && inner->strides[x_slot] * inner->extent == stride) {
      inner->extent *= extents[axis];
      loop.size *= extents[axis];
    } else {
      loop.add({extents[axis], {stride}, 0});
    }
  }
}

}  // namespace opx::fusion
