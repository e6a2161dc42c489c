#pragma once

// Each thread keeps the traces and schedules of the fused functions that it called last, so that a call that
// repeats an earlier one plans nothing. They hold none of the program's arrays between calls.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "executioner/fusion/tracer.hpp"
#include "ops/fusion/schedule.hpp"

namespace opx::fusion {

/// A function's latest trace, and what follows from it.
class TracedFunction {
 public:
  /// Traces the function, and points `inputs` at its arguments and captured arrays.
  void begin_call(const Tracer::Function& function, std::span<const Array> arguments,
                  std::span<Array> results, const Site& site);
  /// Lets go of the call's arrays.
  void end_call();

  /// Returns the schedule for the present `inputs`, none of which is sharded.
  Schedule& schedule_for(std::span<const Array> outs);

  FusionTrace trace;
  std::vector<bool> is_needed;
  bool has_unneeded_steps = false;
  bool has_reductions = false;
  /// The places of the arrays that the results depend on.
  std::vector<std::size_t> needed_inputs;

  // These have an entry for each of the trace's values.

  /// An entry is null unless the value is an array that the function was given or has captured.
  std::vector<const Array*> inputs;
  /// The arrays that the passes read and write, on the call's device.
  std::vector<Array> resident;

 private:
  struct KeptSchedule {
    std::vector<std::int64_t> layouts;
    Schedule schedule;
  };

  void survey();

  std::vector<std::unique_ptr<KeptSchedule>> schedules_;
  std::vector<std::int64_t> layouts_;
};

/// Takes a trace out of the thread's cache for one call, since a listener may call the same function again.
/// It isn't put back if the call throws.
class TraceLoan {
 public:
  /// `function` only finds the likeliest trace, so it may be a dead function's address.
  explicit TraceLoan(const void* function);

  [[nodiscard]] TracedFunction& traced() const { return *traced_; }
  void give_back();

 private:
  std::size_t slot_;
  std::unique_ptr<TracedFunction> traced_;
};

}  // namespace opx::fusion
