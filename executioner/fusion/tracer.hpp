#pragma once

// While the function given to `fuse` is traced, its ops are validated and noted, but not run.

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "backends/plans/fused.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {

struct TracedReduction {
  /// All but its condition.
  Reducing reducing;
  Intervals condition;
  Axes axes;
  bool keep_dims;
};

struct TracedValue : FusedValue {
  /// An array is the argument in this place, unless it was captured.
  std::size_t argument = 0;
  Array captured{};

  // How `execute` runs a step alone.
  const Op* op = nullptr;
  std::vector<std::size_t> arrays{};
  Attributes attributes{};
  Site site{};
};

/// The last value is the result, and it is a step's.
struct FusionTrace {
  std::vector<TracedValue> values;
  /// Set if the last step is a reduction.
  std::optional<TracedReduction> closing;
  /// No pass can give what the steps do.
  bool runs_stepwise = false;
};

class Tracer {
 public:
  static FusionTrace trace(const std::function<Array(std::span<const Array>)>& function,
                           std::span<const Array> arguments, const Site& site);

  // Each notes a call that has been validated, and gives a stand-in for its result.

  /// `slots` are the formula's inputs. `dtype` is that of the numbers among them.
  Array note_map(const Observation& observation, const Mapping& mapping, std::span<const Input> slots,
                 DType dtype, DType result);
  Array note_reduction(const Observation& observation, TracedReduction reduction, DType result);

  static Array stand_in(DType dtype);
  /// Refuses an op that can't be fused.
  static void check(const Call& call);

 private:
  Tracer() = default;

  Array add(TracedValue value);
  std::size_t place_of(const Call& call, const Array& array);
  TracedValue step_of(const Observation& observation, DType result);

  FusionTrace trace_;
  /// The stand-in for each value, or the array that was captured.
  std::vector<Array> handles_;
  /// That of the reduction, if there has been one.
  std::optional<std::size_t> reduced_;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local Tracer* active_tracer = nullptr;

}  // namespace opx
