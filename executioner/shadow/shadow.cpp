#include "executioner/shadow/shadow.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "array/shard.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/profiling/reporter.hpp"
#include "executioner/shadow/twin_call.hpp"
#include "executioner/shadow/unseen.hpp"
#include "support/process/lifetime.hpp"

namespace opx::shadow {
namespace {

using profiler::ShadowGap;

/// The op that a thread is running. If it throws, this stays until the thread's next op.
struct BegunOp {
  /// These two may dangle after that, so the first is only ever compared.
  const Observation* observation = nullptr;
  std::span<const Array> all_inputs;
  /// This is set only for an op that has an `out`.
  std::optional<TwinCall> call;
};

bool is_in_host_memory(const Array& array) { return is_cpu(state_of(array).buffer->device()); }

Treatment treatment_of_call(const Observation& observation) {
  const Call& call = observation.call;
  const Array& result = *observation.result;
  bool has_arrays = false;
  bool reads_narrow = false;
  for (const Input& input : call.inputs) {
    has_arrays = has_arrays || input.array != nullptr;
    reads_narrow = reads_narrow || (input.array != nullptr && narrow_dtypes.has(input.array->dtype()));
  }
  const bool writes_narrow = narrow_dtypes.has(result.dtype());
  if (!has_arrays || result.size() == 0 || !(reads_narrow || writes_narrow)) return Treatment::none;
  // What reaches f64 has no twin to hand its error to, and so is a result.
  if (!writes_narrow && dtypes::inexact.has(result.dtype())) return Treatment::none;
  // By name, such an op can write only its first operand.
  if (observation.has_out && !call.op->by_name.takes_out &&
      (call.inputs[0].array == nullptr || &state_of(*call.inputs[0].array) != &state_of(result)))
    return Treatment::none;
  return treatment_of(*call.op, result.dtype());
}

bool can_be_shadowed(const Observation& observation) {
  return observation.result != nullptr && is_cpu(observation.device) &&
         is_in_host_memory(*observation.result);
}

std::span<const Array> all_inputs_of(const Observation& observation, const BegunOp& begun) {
  return observation.call.op->variadic && observation.call.more_inputs > 0 ? begun.all_inputs
                                                                           : std::span<const Array>();
}

}  // namespace

void note_all_inputs(std::span<const Array> arrays) noexcept {
  try_unseen([&] { PerThread<BegunOp>::get().all_inputs = arrays; });
}

void begin_op(const Observation& observation) noexcept {
  if (!can_be_shadowed(observation)) return;
  const Treatment treatment = treatment_of_call(observation);
  if (treatment == Treatment::none) {
    if (observation.has_out && has_twins) try_unseen([&] { expect_write(*observation.result); });
    return;
  }
  try_unseen([&] {
    BegunOp& begun = PerThread<BegunOp>::get();
    begun.observation = nullptr;
    begun.call.reset();
    if (observation.has_out) begun.call.emplace(observation, all_inputs_of(observation, begun), treatment);
    begun.observation = &observation;
  });
}

void abandon_op() noexcept {
  if (BegunOp* const begun = PerThread<BegunOp>::existing()) begun->observation = nullptr;
}

void end_op(const Observation& observation) noexcept {
  if (reporter_is_due) try_unseen(start_reporter);
  if (has_shards.load(std::memory_order_relaxed)) profiler::record_shadow_gap(ShadowGap::sharded);
  if (!is_cpu(observation.device)) profiler::record_shadow_gap(ShadowGap::gpu);
  if (!can_be_shadowed(observation)) return;
  const Array& result = *observation.result;
  const Treatment treatment = treatment_of_call(observation);
  BegunOp* const begun = PerThread<BegunOp>::existing();
  bool has_run = false;
  if (treatment == Treatment::none) {
    profiler::record_shadow_gap(ShadowGap::nothing_narrow);
  } else if (begun != nullptr && std::exchange(begun->observation, nullptr) == &observation) {
    has_run = try_unseen([&] {
      if (!begun->call) begun->call.emplace(observation, all_inputs_of(observation, *begun), treatment);
      begun->call->run(result, observation.call.site);
    });
  }
  if (begun != nullptr) begun->call.reset();
  if (!has_run && has_twins && narrow_dtypes.has(result.dtype())) try_unseen([&] { forget_twin(result); });
}

void hand_over(const Array& from, const Array& to) noexcept {
  if (!narrow_dtypes.has(to.dtype()) || !is_in_host_memory(from) || !is_in_host_memory(to)) return;
  try_unseen([&] {
    const Shadowed given = with_twin(from);
    if (given.is_exact()) return forget_twin(to);
    const TwinWriter writer(to);
    writer.wide().assign(given.wide);
    writer.commit(given.blame);
    note_used(given.operand());
  });
}

void note_read_of_twin(const Array& array) noexcept {
  if (has_any(mode(), Mode::shadow) && narrow_dtypes.has(array.dtype()))
    try_unseen([&] { note_result(array); });
}

}  // namespace opx::shadow
