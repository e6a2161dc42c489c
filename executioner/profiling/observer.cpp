#include "executioner/profiling/observer.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "executioner/config/settings.hpp"
#include "executioner/pricing/large_calls.hpp"
#include "executioner/pricing/replayable_call.hpp"
#include "executioner/profiling/reporter.hpp"
#include "profiler/stack_schedule.hpp"
#include "support/common/clock.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

/// The pointer may dangle, and is only ever compared.
[[gnu::tls_model("initial-exec")]] constinit thread_local const ArrayState* last_result = nullptr;

std::array<const Array*, input_slots + 1> arrays_of(const Observation& observation) {
  const auto& [x, y, w] = observation.call.inputs;
  return {x.array, y.array, w.array, observation.result};
}

profiler::Fuses role_in_chains(const Op& op) {
  if (!op.can_be_fused) return profiler::Fuses::never;
  switch (op.op_class) {
    case OpClass::reduce:
    case OpClass::statistics:
    case OpClass::index_reduce: return profiler::Fuses::last;
    // Of these, only `where` has a mask, and the others are reductions.
    case OpClass::match_condition:
      return op.own_dtype_mask != 0 ? profiler::Fuses::anywhere : profiler::Fuses::last;
    default: return profiler::Fuses::anywhere;
  }
}

template <bool flagged>
void describe_sample(const void* subject, profiler::Sample& sample) {
  const auto& observation = *static_cast<const Observation*>(subject);
  const auto arrays = arrays_of(observation);
  sample.device = observation.device;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] == nullptr) continue;
    sample.arrays.push_back({i == input_slots ? "z" : observation.call.op->operand_name(i),
                             arrays[i]->dtype(), arrays[i]->shape(), arrays[i]->strides()});
  }
  if (flagged) sample.replayable = std::make_shared<ReplayableCall>(observation);
}

[[gnu::noinline]] void record_call_time(const profiler::CallRecord& record, Mode mode,
                                        const CallTime& call_time) {
  if (has_any(mode, Mode::methods)) profiler::record_stack(record, call_time.stack);
  if (call_time.thread != 0 && std::string_view(record.op.op_class) != profiler::element_class) {
    profiler::CallRecord event = record;
    event.ticks += call_time.paused_ticks;
    profiler::record_event(event, call_time.started_at, call_time.thread);
  }
}

[[gnu::noinline]] void sample_caller(const profiler::CallRecord& record) {
  CallStackRoom room;
  profiler::record_caller(record, {take_call_stack(room), open_regions()});
}

/// A queued op's time isn't known yet, so its stack is taken by count, and weighed by that time later.
class QueuedOpPicker {
 public:
  /// Returns how many ops this one stands for, or 0 if it isn't sampled.
  int pick(const Site& site) {
    constexpr int one_in = 32;
    const std::size_t place =
        reinterpret_cast<std::uintptr_t>(site.file) + static_cast<std::size_t>(site.line);
    if (std::uint8_t& calls = calls_by_site_[place % calls_by_site_.size()];
        calls < profiler::StackSchedule::first_calls) {
      ++calls;
      return 1;
    }
    // The multiples of the golden ratio fall in step with no loop.
    return ++count_ * 0x9E3779B97F4A7C15U < UINT64_MAX / one_in ? one_in : 0;
  }

 private:
  /// Sites that share a place share their first calls.
  std::array<std::uint8_t, 4096> calls_by_site_{};
  std::uint64_t count_ = 0;
};

bool wants_moment(Mode mode) {
  return has_any(mode, Mode::methods) || profiler::is_tracing.load(std::memory_order_relaxed);
}

/// `call_time` may be null.
[[gnu::always_inline]] inline void record_op(const Observation& observation, std::int64_t ticks,
                                             const CallTime* call_time) {
  const Op& op = *observation.call.op;
  profiler::CallRecord record{.op = {op.name, name_of(op.op_class)},
                              .site = observation.call.site,
                              .ticks = ticks,
                              .copied_bytes = observation.copied_bytes,
                              .link = observation.link,
                              .fuses = role_in_chains(op),
                              .subject = &observation};
  for (const Array* const array : arrays_of(observation)) {
    if (array == nullptr) continue;
    const ArrayState& state = state_of(*array);
    record.penalties.add_operand(state.layout);
    const bool is_limited = array == observation.call.inputs[0].array || array == observation.result;
    const std::int64_t elements = state.layout.ews < 1 ? stored_elements(state.layout) : state.layout.size;
    record.bytes += std::min(elements, is_limited ? observation.reach : INT64_MAX) * size_of(state.dtype);
  }
  if (observation.array_options != nullptr) {
    for (const ArrayOption& option : *observation.array_options) record.bytes += option.bytes;
  }
  record.bytes += observation.more_bytes;
  if (observation.tad_axes != 0)
    record.penalties.add_tad(layout_of(*observation.call.inputs[0].array), observation.tad_axes);
  if (op.takes_mixed_orders) record.penalties.remove(Penalty::mixed_order);
  if (record.bytes >= pricing::studied_bytes[observation.has_out ? 1 : 0]) [[unlikely]]
    pricing::study_call(observation, record);
  record.describe =
      (record.penalties.bits() | record.size_class) != 0 ? describe_sample<true> : describe_sample<false>;
  const bool stack_is_due = profiler::record_call(record);
  if (call_time == nullptr || !call_time->is_queued) {
    if (stack_is_due) [[unlikely]]
      sample_caller(record);
  } else if (call_time->one_in != 0) {
    profiler::record_caller(record, {call_time->sampled_stack, call_time->regions, call_time->one_in});
  }
  if (observation.blas != nullptr) profiler::record_blas(*observation.blas, ticks, observation.copied_bytes);
  if (observation.on_one_element)
    profiler::record_call({{op.name, profiler::element_class}, record.site, ticks});
  if (call_time != nullptr) record_call_time(record, observation.mode, *call_time);
  if (reporter_is_due.load(std::memory_order_relaxed)) start_reporter();
}

[[gnu::noinline]] void record_long_op(const Observation& observation, std::int64_t started_at,
                                      std::int64_t ticks) {
  const profiler::Delays delays = profiler::delays_of(started_at, ticks);
  CallTime call_time = call_time_of(observation.mode, started_at);
  call_time.paused_ticks = delays.paused_ticks;
  record(observation, ticks - delays.paused_ticks, call_time);
  profiler::record_delays(delays);
}

}  // namespace

[[gnu::noinline]] std::int64_t stored_elements(const Layout& layout) {
  std::int64_t elements = layout.size;
  for (std::size_t axis = 0; axis < layout.rank() && elements > 0; ++axis) {
    if (layout.strides[axis] == 0) elements /= layout.shape[axis];
  }
  return elements;
}

Attributes Observation::attributes() const {
  Attributes given;
  options.put_into(given, *call.op);
  if (has_out && result != nullptr && call.op->by_name.takes_out) given["out"] = *result;
  for (std::size_t i = 0; i < input_slots; ++i) {
    if (call.inputs[i].scalar != nullptr && call.op->takes_numbers)
      put(given, call.op->operands[i], *call.inputs[i].scalar);
  }
  return given;
}

void note_neighbours(Observation& observation) {
  const ArrayState* const result = observation.result != nullptr ? &state_of(*observation.result) : nullptr;
  bool alone = result != nullptr && result->layout.size == 1;
  bool inside = alone && result->offset != 0;
  for (std::size_t i = input_slots; i-- > 0;) {
    if (observation.call.inputs[i].array == nullptr) continue;
    const ArrayState& input = state_of(*observation.call.inputs[i].array);
    if (&input == last_result && input.was_result.load(std::memory_order_relaxed))
      observation.link = static_cast<profiler::Link>(i + 1);
    alone = alone && input.layout.size == 1;
    inside = inside || input.offset != 0;
  }
  observation.on_one_element = alone && inside;
  last_result = result;
  if (result != nullptr && !result->was_result.load(std::memory_order_relaxed))
    result->was_result.store(true, std::memory_order_relaxed);
}

CallTime call_time_of(Mode mode, std::int64_t started_at) {
  return {started_at, profiler::is_tracing ? gettid() : 0,
          has_any(mode, Mode::methods) ? take_call_stack() : CallStack()};
}

CallTime queued_call_time_of(const Observation& observation, std::int64_t started_at) {
  CallTime call_time = call_time_of(observation.mode, started_at);
  call_time.is_queued = true;
  if (records(observation.mode))
    call_time.one_in = PerThread<QueuedOpPicker>::get().pick(observation.call.site);
  if (call_time.one_in == 0) return call_time;
  call_time.sampled_stack = take_call_stack();
  call_time.regions = open_regions();
  return call_time;
}

void record(const Observation& observation, std::int64_t ticks, const CallTime& call_time) {
  if (records(observation.mode)) record_op(observation, ticks, &call_time);
}

void record_now(Observation& observation, std::int64_t started_at) {
  const std::int64_t ticks = Clock::ticks() - started_at;
  note_neighbours(observation);
  if (ticks >= profiler::long_call_ticks) [[unlikely]]
    return record_long_op(observation, started_at, ticks);
  if (wants_moment(observation.mode))
    return record(observation, ticks, call_time_of(observation.mode, started_at));
  record_op(observation, ticks, nullptr);
}

HostTimer::HostTimer() : mode_(current_mode(settings())) {
  if (records(mode_)) started_at_ = profiler::start_timing();
}

void HostTimer::record(Transfer kind, const Site& site, std::size_t bytes) const {
  static constexpr std::array names{"to_device", "to_host", "wait"};
  record_as({names[static_cast<std::size_t>(kind)], profiler::transfer_class}, site, bytes);
}

void HostTimer::record_codec(const char* asked, const Site& site, std::size_t bytes) const {
  record_as({asked, name_of(OpClass::encoding)}, site, bytes, true);
}

void HostTimer::record_element(const char* asked, const Site& site) const {
  record_as({asked, profiler::element_class}, site, 0);
}

void HostTimer::record_as(profiler::OpName name, const Site& site, std::size_t bytes, bool is_op) const {
  if (!records(mode_)) return;
  profiler::CallRecord record{name, site, Clock::ticks() - started_at_, static_cast<std::int64_t>(bytes)};
  if (is_op) record.describe = [](const void* /*subject*/, profiler::Sample& /*sample*/) {};
  // A GPU goes on with its work while the thread is preempted.
  const auto is_on_host = [&] { return std::string_view(name.op_class) != profiler::transfer_class; };
  const std::int64_t paused_ticks = record.ticks >= profiler::long_call_ticks && is_on_host()
                                        ? profiler::delays_of(started_at_, record.ticks).paused_ticks
                                        : 0;
  record.ticks -= paused_ticks;
  if (profiler::record_call(record) && is_on_host()) sample_caller(record);
  if (paused_ticks > 0) profiler::record_delays({.paused_ticks = paused_ticks});
  if (!wants_moment(mode_)) return;
  CallTime call_time = call_time_of(mode_, started_at_);
  call_time.paused_ticks = paused_ticks;
  record_call_time(record, mode_, call_time);
}

}  // namespace opx
