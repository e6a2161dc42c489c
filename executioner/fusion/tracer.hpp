#pragma once

// While the function given to `fuse` is traced, its ops are validated and noted, but not run.

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "backends/plans/fused.hpp"
#include "executioner/profiling/observer.hpp"
#include "executioner/steps.hpp"

namespace opx {

struct TracedValue : FusedValue {
  /// An array is the argument at this position, unless it was captured.
  std::size_t argument = 0;
  Array captured{};

  // `execute` needs these to run a step alone.
  const Op* op = nullptr;
  std::vector<std::size_t> arrays{};
  Attributes attributes{};
  Site site{};
  /// The mode of a `ModeScope` inside the function.
  std::optional<Mode> mode{};
};

struct FusionTrace {
  std::vector<TracedValue> values;
  /// The index in `values` of the function's result, which is always a step.
  std::size_t result = 0;
  /// This is set if that step is a reduction.
  std::optional<ReduceStep> closing;
  /// The steps must run one by one, since no fused pass would do the same.
  bool runs_stepwise = false;
};

class Tracer {
 public:
  static FusionTrace trace(const std::function<Array(std::span<const Array>)>& function,
                           std::span<const Array> arguments, const Site& site);

  // Each of these notes a validated call, and returns a placeholder for its result.

  /// `dtype` is that of the op's operands.
  Array note_map(const Observation& observation, const Mapping& mapping, DType dtype, DType result);
  Array note_reduction(const Observation& observation, const ReduceStep& reduction);

  /// Refuses an op that can't be fused.
  [[noreturn]] static void refuse(const Call& call);

 private:
  Tracer() = default;

  Array add(TracedValue value);
  std::size_t place_of(const Call& call, const Array& array);
  TracedValue step_of(const Observation& observation, DType result);

  /// The mode under which the fused function was called.
  Mode mode_ = Mode::disabled;
  FusionTrace trace_;
  /// The placeholder for each value, or the array that was captured.
  std::vector<Array> handles_;
  /// The index of the reduction among the values, if there has been one.
  std::optional<std::size_t> reduced_;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local Tracer* active_tracer = nullptr;

}  // namespace opx
