#include "executioner/profiling/observer.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "executioner/options/named_call.hpp"
#include "executioner/pricing/replayable_call.hpp"
#include "executioner/report_files.hpp"
#include "executioner/config/settings.hpp"
#include "profiler/clock.hpp"

namespace opx {
namespace {

/// Only ever compared.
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
    case OpClass::match_condition: return op.apart != 0 ? profiler::Fuses::anywhere : profiler::Fuses::last;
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
  if (flagged) sample.recipe = std::make_shared<Recipe>(observation);
}

[[gnu::noinline]] void record_moment(const profiler::CallRecord& record, Mode mode, const Moment& moment) {
  if (has_any(mode, Mode::methods)) profiler::record_stack(record, moment.stack);
  if (moment.thread != 0 && std::string_view(record.op.op_class) != profiler::element_class)
    profiler::record_event(record, moment.started_at, moment.thread);
}

bool wants_moment(Mode mode) {
  return has_any(mode, Mode::methods) || profiler::is_tracing.load(std::memory_order_relaxed);
}

/// `moment` may be null.
[[gnu::always_inline]] inline void record_op(const Observation& observation, std::int64_t ticks,
                                             const Moment* moment) {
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
    record.bytes += state.layout.size * size_of(state.dtype);
  }
  if (observation.tad_axes != 0)
    record.penalties.add_tad(layout_of(*observation.call.inputs[0].array), observation.tad_axes);
  if (op.takes_mixed_orders) record.penalties.remove(Penalty::mixed_order);
  record.describe = record.penalties.bits() != 0 ? describe_sample<true> : describe_sample<false>;
  profiler::record_call(record);
  if (observation.blas != nullptr) profiler::record_blas(*observation.blas, ticks, observation.copied_bytes);
  if (observation.on_one_element)
    profiler::record_call({{op.name, profiler::element_class}, record.site, ticks});
  if (moment != nullptr) record_moment(record, observation.mode, *moment);
  if (reporter_is_due.load(std::memory_order_relaxed)) start_reporter();
}

}  // namespace

Attributes Observation::attributes() const {
  Attributes given;
  options.put_into(given);
  if (has_out && result != nullptr) put(given, "out", *result);
  // A struct may serve several ops, of which some lack an option.
  const std::vector<std::string> known = NamedCall::options_of(*call.op);
  std::erase_if(given,
                [&](const auto& entry) { return std::ranges::find(known, entry.first) == known.end(); });
  for (std::size_t i = 0; i < input_slots; ++i) {
    if (call.inputs[i].scalar != nullptr && call.op->takes_numbers)
      put(given, call.op->operands[i], call.inputs[i].scalar);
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

Moment moment_of(Mode mode, std::int64_t started_at) {
  return {started_at, profiler::is_tracing ? gettid() : 0,
          has_any(mode, Mode::methods) ? take_call_stack() : CallStack()};
}

void record(const Observation& observation, std::int64_t ticks, const Moment& moment) {
  if (records(observation.mode)) record_op(observation, ticks, &moment);
}

void record_now(Observation& observation, std::int64_t started_at) {
  const std::int64_t ticks = profiler::Clock::ticks() - started_at;
  note_neighbours(observation);
  if (wants_moment(observation.mode))
    return record(observation, ticks, moment_of(observation.mode, started_at));
  record_op(observation, ticks, nullptr);
}

HostTimer::HostTimer() : mode_(current_mode(settings())) {
  if (records(mode_)) started_at_ = profiler::Clock::ticks();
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
  profiler::CallRecord record{name, site, profiler::Clock::ticks() - started_at_,
                              static_cast<std::int64_t>(bytes)};
  if (is_op) record.describe = [](const void* /*subject*/, profiler::Sample& /*sample*/) {};
  profiler::record_call(record);
  if (wants_moment(mode_)) record_moment(record, mode_, moment_of(mode_, started_at_));
}

}  // namespace opx
