#pragma once

// While the function given to `fuse` is traced, its ops are validated and noted, but not run.

#include <cstddef>
#include <functional>
#include <span>

#include "executioner/profiling/observer.hpp"
#include "executioner/steps.hpp"

namespace opx {

struct FusionTrace;
struct TracedValue;

/// Writes over an earlier trace. Where the ops are the same as before, it only updates their numbers and
/// sites, which allocates nothing.
class Tracer {
 public:
  using Function = std::function<void(std::span<const Array>, std::span<Array>)>;

  /// Returns whether the trace differs from the earlier one by more than that. `results` is scratch space for
  /// the function's results. If this throws, the trace can't be used again.
  static bool trace(const Function& function, std::span<const Array> arguments, std::span<Array> results,
                    const Site& site, FusionTrace& trace);

  // Each of these notes a validated call, and returns a placeholder for its result.

  /// `dtype` is that of the op's operands.
  Array note_map(const Observation& observation, const Mapping& mapping, DType dtype, DType result);
  Array note_reduction(const Observation& observation, const ReduceStep& reduction);

  /// Does the same for a call that hasn't been validated, if it is a formula of floats that the earlier trace
  /// has at this place, with the same operands. For any other call it returns a handle to nothing.
  Array try_repeating(const Call& call, const Array& out);

  /// Refuses an op that can't be fused.
  [[noreturn]] static void refuse(const Call& call);

 private:
  Tracer(FusionTrace& trace, Mode mode) : trace_(trace), mode_(mode) {}

  template <class Matches, class Make>
  TracedValue& next(const Matches& matches, const Make& make);
  std::size_t place_of(const Call& call, const Array& array);
  void check_step(const Observation& observation) const;
  Array finish_step(const Observation& observation, TracedValue& step);
  void note_results(const Call& call, std::span<Array> results);

  FusionTrace& trace_;
  /// The mode under which the fused function was called.
  Mode mode_;
  /// The number of values so far. Those after them are left from the earlier trace.
  std::size_t size_ = 0;
  bool has_changed_ = false;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local Tracer* active_tracer = nullptr;

}  // namespace opx
