#pragma once

// The ops that a thread has queued on devices, until the profiler has been told and their findings raised.

#include <memory>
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
};

/// Keeps a description of the op until its tickets are collected.
void observe_later(Observation& observation, QueuedWork work);

/// Observes this thread's queued ops, in order, as far as they are done or, with `Wait::yes`, all of them.
/// Throws `Panic`.
void observe_queued(Wait wait);

/// Waits for every thread's queued ops and tells the profiler. Their panics stay for their own threads.
void record_all_queued();

/// Has the ops that are still queued at exit observed before the libraries that are loaded now shut down.
void observe_before_teardown();

/// This thread has queued an op at some time. Until then, ops needn't look for completions.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool has_queued = false;

}  // namespace opx
