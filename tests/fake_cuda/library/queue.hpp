#pragma once

// Work waits in its stream until a wait needs it. Then only the work that the wait is ordered after runs.

#include <cstdint>
#include <deque>
#include <functional>

#include "clock.hpp"
#include "contexts.hpp"

namespace stand_in {

struct Work {
  Context* context;
  /// The moment before it starts, and the moment that it ends.
  Clock start;
  Clock end;
  /// May throw `Failure`, which becomes the context's fault.
  std::function<void(const Work&)> run;
};

}  // namespace stand_in

struct CUstream_st {  // NOLINT(readability-identifier-naming): the type behind CUDA's handle.
  stand_in::Context* context;
  std::size_t index;
  /// Whether it takes turns with the legacy default stream.
  bool blocking;
  bool destroyed = false;
  /// What the next work will be ordered after.
  stand_in::Clock clock = {};
  std::deque<stand_in::Work> pending = {};
};

namespace stand_in {

using Stream = CUstream_st;

Stream& create_stream(Context& context, bool blocking);

/// Any live stream. The default streams' handles mean those of the current context.
Stream& find_stream(CUstream handle);
/// The same, but it must be of the current context.
Stream& own_stream(CUstream handle);

/// Work that takes no time by the events' clock: a transfer, an allocation, or with no function a mere
/// marker.
Clock enqueue(Stream& stream, std::function<void(const Work&)> run = {});
/// A kernel, a BLAS call or a copy within the device, which takes 1 ms.
void enqueue_computation(Stream& stream, std::function<void(const Work&)> run);

bool has_run(const Clock& moment);
/// Runs what is ordered before `moment`. Work that is queued afterwards, on any stream, is ordered after it.
void wait_for(const Clock& moment);

}  // namespace stand_in
