#include "ops/fusion/passes.hpp"

#include <algorithm>
#include <utility>

#include "backends/cpu/runtime/kernels.hpp"
#include "executioner/movement.hpp"
#include "executioner/panic/provenance.hpp"
#include "ops/elementwise/conditions.hpp"

namespace opx::fusion {

void check_fused_out(const Call& call, const Array& out, DType dtype, const Dims& shape) {
  if (out.dtype() != dtype) {
    call.refuse<DTypeError>(
        "out is {}, but the result is {}, and opx doesn't convert it. Pass an out of that dtype.",
        to_string(out.dtype()), to_string(dtype));
  }
  if (out.shape() != shape) {
    call.refuse<ShapeError>("out is {}, but the result is {}. Pass an out of that shape.",
                            to_string(out.shape()), to_string(shape));
  }
  call.check_writable(out, "out");
}

bool PassRunner::run(std::span<Array> results) {
  const bool has_out = std::ranges::any_of(outs_, &Array::has_value);
  prepare();
  if (has_out && watches_) back_up_inputs();
  prepare_more(results);
  if (has_out) avoid_overlap();
  for (Pass& pass : schedule_.passes) {
    if (!backups_.empty() && &pass == &schedule_.passes.back()) read_backups(pass);
    if (!run_pass(pass)) return false;
    for (const std::size_t place : pass.last_read) traced_.resident[place] = {};
  }
  for (const auto& [place, out] : redirected_) execution_.copy(traced_.resident[place], out);
  return true;
}

void PassRunner::prepare() {
  const FusionTrace& trace = traced_.trace;
  for (const std::size_t place : std::span(traced_.needed_inputs).last(execution_.call().more_inputs)) {
    execution_.admit(*traced_.inputs[place], trace.values[place].dtype, "an operand");
    execution_.note_bytes(*traced_.inputs[place]);
  }
  for (std::size_t i = 1; i < outs_.size(); ++i) {
    if (!outs_[i].has_value()) continue;
    const std::size_t place = trace.results[i];
    execution_.admit(outs_[i], outs_[i].dtype(), "out");
    check_fused_out(execution_.call(), outs_[i], trace.values[place].dtype, schedule_.extents[place].shape);
  }

  const std::size_t first = trace.results[0];
  traced_.resident[first] = execution_.prepare(trace.values[first].dtype, schedule_.extents[first].shape,
                                               schedule_.extents[first].order);
  for (const std::size_t place : traced_.needed_inputs)
    traced_.resident[place] = execution_.resident(*traced_.inputs[place]);
}

void PassRunner::back_up_inputs() {
  for (const std::size_t place : traced_.needed_inputs) {
    const Array& input = *traced_.inputs[place];
    const auto overlaps = [&](const Array& out) { return out.has_value() && may_overlap(input, out); };
    if (std::ranges::none_of(outs_, overlaps)) continue;
    const Array copy = execution_.temporary(input.dtype(), input.shape(), input.order());
    execution_.copy(traced_.resident[place], copy);
    execution_.note_copy(copy);
    backups_.reserve(traced_.needed_inputs.size());  // The pointers to the earlier ones must stay valid.
    traced_.inputs[place] = &backups_.emplace_back(with_provenance_of(input, copy));
  }
}

void PassRunner::prepare_more(std::span<Array> results) {
  const FusionTrace& trace = traced_.trace;
  for (std::size_t i = 1; i < outs_.size(); ++i) {
    const std::size_t place = trace.results[i];
    const Extents& extents = schedule_.extents[place];
    const bool has_out = outs_[i].has_value();
    results[i] =
        has_out ? outs_[i] : execution_.temporary(trace.values[place].dtype, extents.shape, extents.order);
    traced_.resident[place] = has_out ? execution_.prepare_also(outs_[i]) : results[i];
    execution_.note_bytes(results[i]);
  }
}

void PassRunner::avoid_overlap() {
  const std::vector<std::size_t>& results = traced_.trace.results;
  std::vector<Array>& resident = traced_.resident;
  for (std::size_t i = 0; i < outs_.size(); ++i) {
    if (outs_[i].has_value() && !can_write_directly(i))
      redirected_.push_back({results[i], resident[results[i]]});
  }
  for (const auto& [place, out] : redirected_) {
    // A later reduction must see the layout that the unfused step gives, to have the same bits.
    const bool is_read_back = schedule_.is_read_back[std::ranges::find(results, place) - results.begin()];
    resident[place] = execution_.temporary(out.dtype(), out.shape(),
                                           is_read_back ? schedule_.extents[place].order : out.order());
    execution_.note_copy(out);
  }
}

void PassRunner::read_backups(const Pass& last) {
  std::vector<Array>& resident = traced_.resident;
  for (const PassArray& input : last.inputs) {
    const auto is_written = [&](const PassArray& output) {
      return resident[output.place].has_value() && may_overlap(resident[input.place], resident[output.place]);
    };
    const Array* const backup = traced_.inputs[input.place];
    if (backup != nullptr && std::ranges::any_of(last.outputs, is_written)) resident[input.place] = *backup;
  }
}

bool PassRunner::can_write_directly(std::size_t result) const {
  if (schedule_.is_read_back[result]) return false;
  for (std::size_t i = 0; i < outs_.size(); ++i) {
    if (i != result && outs_[i].has_value() && may_overlap(outs_[i], outs_[result])) return false;
  }
  const std::size_t place = traced_.trace.results[result];
  const ArrayState& z = state_of(traced_.resident[place]);
  const Pass& last = schedule_.passes.back();
  // Only the last pass can write over an input, and only over the element that it has just read.
  const bool may_work_in_place = !last.reduced.has_value() && z.layout.size == last.plan.size &&
                                 std::ranges::count(last.outputs, place, &PassArray::place) > 0;
  return std::ranges::all_of(traced_.needed_inputs, [&](std::size_t input) {
    const ArrayState& x = state_of(traced_.resident[input]);
    if (!may_overlap(x, z)) return true;
    return may_work_in_place && x.dtype == z.dtype && x.layout.shape == z.layout.shape && same_elements(x, z);
  });
}

bool PassRunner::run_pass(Pass& pass) {
  const std::vector<TracedValue>& values = traced_.trace.values;
  std::vector<Array>& resident = traced_.resident;
  for (const PassArray& output : pass.outputs) {
    const Extents& extents = schedule_.extents[output.place];
    if (!resident[output.place].has_value())
      resident[output.place] = execution_.temporary(values[output.place].dtype, extents.shape, extents.order);
  }
  const std::size_t first = pass.outputs[0].place;
  FusedPlan& plan = pass.plan;
  ReducePlan closing;
  if (pass.reduced.has_value()) {
    static_cast<Reducing&>(closing) = values[first].reduce_step->reducing;
    closing.condition = &values[first].reduce_step->condition;
    const Array& x = plan.values.empty() ? resident[pass.inputs[0].place] : pass.reduced;
    plan_reduce(state_of(x), nullptr, state_of(resident[first]), schedule_.extents[first].axes, closing);
    if (plan.values.empty()) {
      execution_.run_unchecked(closing);
      return !watches_ || is_finite(resident[first]);
    }
  } else {
    bind(pass, pass.outputs[0], plan.z);
  }
  for (std::size_t i = 1; i < pass.outputs.size(); ++i)
    bind(pass, pass.outputs[i], plan.more_results[i - 1].z);
  for (std::size_t i = 0; i < pass.inputs.size(); ++i) bind(pass, pass.inputs[i], plan.arrays[i]);
  for (std::size_t i = 0; i < plan.values.size(); ++i) {
    FusedValue& value = plan.values[i];
    if (value.kind == FusedValue::Kind::number) value.number = values[pass.places[i]].number;
    if (value.kind == FusedValue::Kind::formula) value.parameters = values[pass.places[i]].parameters;
  }
  const Array non_finite_flag = watches_ ? execution_.answer() : Array();
  plan.non_finite_flag = {};
  if (watches_) point_at(plan.non_finite_flag, state_of(non_finite_flag));
  plan.closing = pass.reduced.has_value() ? &closing : nullptr;
  execution_.run_unchecked(plan);
  plan.closing = nullptr;
  if (!watches_) return true;
  return execution_.read(non_finite_flag) == 0 && (!pass.reduced.has_value() || is_finite(resident[first]));
}

void PassRunner::bind(const Pass& pass, const PassArray& array, FusedArray& bound) const {
  const ArrayState& state = state_of(traced_.resident[array.place]);
  point_at(bound.view, state);
  plan_visit(state.layout, schedule_.extents[array.shaped_as].shape, pass.order, bound.loop);
}

bool PassRunner::is_finite(const Array& reduced) const {
  const ArrayState& state = state_of(reduced);
  if (!dtypes::floats.has(state.dtype)) return true;
  // Compiling a condition takes as long as a small op.
  if (is_cpu(execution_.device()) && state.layout.dense_c)
    return !cpu::has_nonfinite(state.address(), state.layout.size, state.dtype);
  return execution_.count(reduced, compile(cond::finite(), state.dtype, execution_.call())) ==
         state.layout.size;
}

}  // namespace opx::fusion
