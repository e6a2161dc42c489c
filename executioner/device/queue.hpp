#pragma once

// Each thread keeps the ops that it has queued on devices until they are profiled and their panics raised.

#include <memory>
#include <optional>
#include <vector>

#include "backends/backend.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {

struct QueuedWork {
  std::vector<std::unique_ptr<Ticket>> tickets;
  /// Findings that needed no kernel.
  Findings known;
  std::int64_t started_at = 0;
  /// The thread will observe it before the op returns.
  bool awaited = false;
  /// If set, this is the op's time, and the tickets' times don't count.
  std::optional<std::int64_t> host_ticks{};
};

/// Keeps a description of the op until its tickets are collected.
void observe_later(Observation& observation, QueuedWork work);

/// Observes this thread's queued ops, in order, as far as they are done or, with `Wait::yes`, all of them.
/// Throws `Panic`.
void observe_queued(Wait wait);

/// Waits for every thread's queued ops and tells the profiler. Their panics stay for their own threads.
void record_all_queued();

/// Has the ops that are still queued at exit observed before the driver shuts down. Start the driver first.
void observe_before_teardown();

/// Whether this thread has ever queued an op. Until then, ops needn't look for completions.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool has_queued = false;

}  // namespace opx
