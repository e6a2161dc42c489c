#pragma once

// How the profiler is told of ops, transfers and waits.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "executioner/call.hpp"
#include "opx/config.hpp"
#include "profiler/record.hpp"

namespace opx {

/// An op that has run or been queued.
struct Observation {
  Call call;
  /// Null for `check`, which writes nothing and judges its operand.
  const Array* result = nullptr;
  Mode mode = Mode::disabled;
  Device device = Device::cpu();
  /// Those of a reduction, if the host named them.
  AxisMask tad_axes = 0;
  /// For each input of the plan that is judged: the operand of the call that it is, or was made of.
  std::array<std::uint8_t, input_slots> operand_in_slot{0, 1, 2};
  const profiler::BlasCall* blas = nullptr;
  std::int64_t copied_bytes = 0;
};

/// Tells the profiler, if the observation's mode asks for that.
void record(const Observation& observation, std::int64_t ticks);

enum class Transfer : std::uint8_t { to_device, to_host, wait };

/// Times a transfer or a wait by the host's clock, if this thread's mode records.
class TransferTimer {
 public:
  TransferTimer();
  void record(Transfer kind, const Site& site, std::size_t bytes) const;

 private:
  std::optional<std::int64_t> started_at_;
};

}  // namespace opx
