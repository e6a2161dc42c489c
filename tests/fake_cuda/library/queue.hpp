#pragma once

// Work waits in its stream until a wait needs it. Then only the work that the wait is ordered after runs.

#include <cstdint>
#include <deque>
#include <functional>

#include "clock.hpp"
#include "contexts.hpp"

namespace fake_cuda {

struct Work {
  Context* context;
  /// The moment before it starts, and the moment that it ends.
  Clock start;
  Clock end;
  /// This may throw `Failure`, which becomes the context's fault.
  std::function<void(const Work&)> run;
};

}  // namespace fake_cuda

struct CUstream_st {  // NOLINT(readability-identifier-naming): the type behind CUDA's handle.
  fake_cuda::Context* context;
  std::size_t index;
  /// Whether it takes turns with the legacy default stream.
  bool blocking;
  bool destroyed = false;
  /// The moment that the next work will be ordered after.
  fake_cuda::Clock clock = {};
  std::deque<fake_cuda::Work> pending = {};
};

namespace fake_cuda {

using Stream = CUstream_st;

Stream& create_stream(Context& context, bool blocking);

/// Returns any live stream. The default streams' handles mean those of the current context.
Stream& find_stream(CUstream handle);
/// Like `find_stream`, but fails unless the stream belongs to the current context.
Stream& own_stream(CUstream handle);

/// Queues work that takes no time by the events' clock: a transfer, an allocation, or a marker (no `run`).
Clock enqueue(Stream& stream, std::function<void(const Work&)> run = {});
/// Queues work that takes time: a kernel, a BLAS call or a copy within the device.
void enqueue_computation(Stream& stream, std::function<void(const Work&)> run,
                         std::uint64_t milliseconds = 1);

bool has_run(const Clock& moment);
/// Runs what is ordered before `moment`. Work that is queued afterwards, on any stream, is ordered after it.
void wait_for(const Clock& moment);

}  // namespace fake_cuda
