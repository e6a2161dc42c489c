#pragma once

// The last step of an op's road: the profiler is told, and findings become a panic.

#include <cstdint>
#include <optional>

#include "backends/backend.hpp"
#include "executioner/call.hpp"
#include "opx/config.hpp"
#include "profiler/record.hpp"

namespace opx {

/// An op that has run or been queued.
struct Observation {
  Call call;
  const Array* result = nullptr;
  Mode mode = Mode::disabled;
  /// Those of a reduction, if the host named them.
  AxisMask tad_axes = 0;
  const profiler::BlasCall* blas = nullptr;
  std::int64_t copied_bytes = 0;
};

/// Throws `Panic`.
void observe(const Observation& observation, std::int64_t ticks, const Findings& findings);

/// Keeps what `observe` needs, the arrays too, until the back end has finished the work.
void observe_later(const Observation& observation, Backend& backend, Ticket ticket);

/// Observes this thread's queued ops, in order, as far as they are done or, with `Wait::yes`, all of them.
void observe_queued(Wait wait);

/// This thread has queued an op at some time. Until then, ops needn't look for completions.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool has_queued = false;

}  // namespace opx
