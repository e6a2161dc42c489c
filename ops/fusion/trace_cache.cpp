#include "ops/fusion/trace_cache.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "array/state.hpp"
#include "executioner/device/devices.hpp"
#include "support/process/lifetime.hpp"

namespace opx::fusion {
namespace {

constexpr std::size_t most_kept_traces = 32;
constexpr std::size_t most_kept_schedules = 4;

struct KeptTraces {
  std::array<const void*, most_kept_traces> functions{};
  std::array<std::unique_ptr<TracedFunction>, most_kept_traces> traces;
  std::size_t next_to_replace = 0;
};

}  // namespace

void TracedFunction::begin_call(const Tracer::Function& function, std::span<const Array> arguments,
                                std::span<Array> results, const Site& site) {
  if (Tracer::trace(function, arguments, results, site, trace)) survey();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TracedValue& value = trace.values[i];
    inputs[i] = i < arguments.size() ? &arguments[i] : value.is_captured ? &value.handle : nullptr;
  }
}

void TracedFunction::end_call() {
  for (std::size_t i = 0; i < resident.size(); ++i) {
    resident[i] = {};
    if (trace.values[i].is_captured) trace.values[i].handle = {};
  }
}

void TracedFunction::survey() {
  schedules_.clear();
  is_needed = needed_values(trace);
  has_unneeded_steps = has_reductions = false;
  needed_inputs.clear();
  for (std::size_t i = 0; i < trace.values.size(); ++i) {
    const TracedValue& value = trace.values[i];
    if (value.is_step() && !is_needed[i]) has_unneeded_steps = true;
    if (is_needed[i] && value.reduce_step) has_reductions = true;
    if (is_needed[i] && value.kind == FusedValue::Kind::array) needed_inputs.push_back(i);
  }
  inputs.resize(trace.values.size());
  resident.resize(trace.values.size());
}

Schedule& TracedFunction::schedule_for(std::span<const Array> outs) {
  bool on_cpu = true;
  layouts_.clear();
  for (const std::size_t place : needed_inputs) {
    const ArrayState& input = state_of(*inputs[place]);
    on_cpu = on_cpu && is_cpu(input.device);
    layouts_.push_back(std::ssize(input.layout.shape));
    for (const std::int64_t extent : input.layout.shape) layouts_.push_back(extent);
    for (const std::int64_t stride : input.layout.strides) layouts_.push_back(stride);
  }
  for (const Array& out : outs) {
    on_cpu = on_cpu && (!out.has_value() || is_cpu(state_of(out).device));
    layouts_.push_back(out.has_value() ? static_cast<std::int64_t>(layout_of(out).order) : -1);
  }
  layouts_.push_back(on_cpu ? 1 : 0);

  for (const std::unique_ptr<KeptSchedule>& kept : schedules_) {
    if (kept->layouts == layouts_) return kept->schedule;
  }
  if (schedules_.size() == most_kept_schedules) schedules_.erase(schedules_.begin());
  schedules_.push_back(
      std::make_unique<KeptSchedule>(KeptSchedule{layouts_, make_schedule(trace, inputs, outs, on_cpu)}));
  return schedules_.back()->schedule;
}

TraceLoan::TraceLoan(const void* function) {
  KeptTraces& kept = PerThread<KeptTraces>::get();
  slot_ = static_cast<std::size_t>(std::ranges::find(kept.functions, function) - kept.functions.begin());
  if (slot_ == most_kept_traces) {
    slot_ = kept.next_to_replace++ % most_kept_traces;
    kept.functions[slot_] = function;
  }
  traced_ = kept.traces[slot_] ? std::move(kept.traces[slot_]) : std::make_unique<TracedFunction>();
}

void TraceLoan::give_back() {
  traced_->end_call();
  PerThread<KeptTraces>::get().traces[slot_] = std::move(traced_);
}

}  // namespace opx::fusion
