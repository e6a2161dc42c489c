#include "executioner/observer.hpp"

#include <array>

#include "executioner/settings.hpp"
#include "profiler/clock.hpp"

namespace opx {

void record(const Observation& observation, std::int64_t ticks) {
  if (!records(observation.mode)) return;
  const Call& call = observation.call;
  profiler::CallRecord record{{call.op->name, name_of(call.op->op_class)}, call.site, {}, {}, ticks};
  const std::array arrays{call.inputs[0].array, call.inputs[1].array, call.inputs[2].array,
                          observation.result};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] == nullptr) continue;
    record.arrays[i] = &state_of(*arrays[i]);
    record.penalties.add_operand(record.arrays[i]->layout);
  }
  if (observation.tad_axes != 0) record.penalties.add_tad(record.arrays[0]->layout, observation.tad_axes);
  if (call.op->takes_mixed_orders) record.penalties.remove(Penalty::mixed_order);
  profiler::record_call(record);
  if (observation.blas != nullptr) profiler::record_blas(*observation.blas, ticks, observation.copied_bytes);
}

TransferTimer::TransferTimer() {
  if (records(current_mode(settings()))) started_at_ = profiler::Clock::ticks();
}

void TransferTimer::record(Transfer kind, const Site& site, std::size_t bytes) const {
  static constexpr std::array names{"to_device", "to_host", "wait"};
  if (!started_at_) return;
  profiler::record_call({.op = {names[static_cast<std::size_t>(kind)], profiler::transfer_class},
                         .site = site,
                         .ticks = profiler::Clock::ticks() - *started_at_,
                         .bytes = static_cast<std::int64_t>(bytes)});
}

}  // namespace opx
