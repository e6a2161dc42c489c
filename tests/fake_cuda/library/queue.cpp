#include "queue.hpp"

#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <utility>

#include "entry.hpp"
#include "memory.hpp"

namespace fake_cuda {
namespace {

/// When a stream holds this much work, the host has to wait for the oldest to run.
constexpr std::size_t max_pending = 1024;

struct Queues {
  std::deque<Stream> streams;
  Clock done;
  /// The work that the host has waited for. More may be done, but a correct program doesn't count on that.
  Clock seen_by_host;
};

/// This is never destroyed, since exit handlers call the driver.
Queues& queues = *new Queues;

thread_local std::array<Stream*, max_devices> per_thread_streams;

/// A device doesn't share the host thread's rounding mode, flush-to-zero or exception flags.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { _mm_setcsr(_MM_MASK_MASK); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { _mm_setcsr(callers_); }

 private:
  unsigned callers_ = _mm_getcsr();
};

void run_first(Stream& stream) {
  const Work work = std::move(stream.pending.front());
  stream.pending.pop_front();
  queues.done.advance(stream.index, 0);
  if (!work.run || work.context->fault != CUDA_SUCCESS) return;
  try {
    const DefaultFloatMode float_mode;
    const DeviceMemoryOpen open;
    work.run(work);
  } catch (const Failure& failure) {
    complain(text("fault on device ", work.context->device, ": ", failure.reason));
    work.context->fault = failure.status;
  }
}

/// Streams that aren't ordered among themselves run in turn, the newest first.
void run_until(const Clock& moment) {
  while (!has_run(moment)) {
    for (std::size_t index = queues.streams.size(); index-- > 0;) {
      Stream& stream = queues.streams[index];
      while (queues.done.count(index) < moment.count(index) && has_run(stream.pending.front().start)) {
        run_first(stream);
      }
    }
  }
}

void follow_legacy_rules(Stream& stream) {
  const Stream* legacy = stream.context->legacy_stream;
  if (legacy == nullptr || !stream.blocking) return;
  stream.clock.join(legacy->clock);
  if (&stream != legacy) return;
  for (const Stream& other : queues.streams) {
    if (other.context == stream.context && other.blocking) stream.clock.join(other.clock);
  }
}

Clock push(Stream& stream, std::uint64_t milliseconds, std::function<void(const Work&)> run) {
  if (stream.pending.size() == max_pending) run_until(Clock(stream.pending.front().end));
  stream.clock.join(queues.seen_by_host);
  follow_legacy_rules(stream);
  Clock start = stream.clock;
  stream.clock.advance(stream.index, milliseconds);
  stream.pending.push_back({stream.context, std::move(start), stream.clock, std::move(run)});
  if (settings().eager) run_until(stream.clock);
  return stream.clock;
}

}  // namespace

Stream& create_stream(Context& context, bool blocking) {
  queues.streams.push_back({.context = &context, .index = queues.streams.size(), .blocking = blocking});
  return queues.streams.back();
}

Stream& find_stream(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    Context& context = current_context();
    Stream*& stream =
        handle == CU_STREAM_PER_THREAD ? per_thread_streams[context.device] : context.legacy_stream;
    if (stream == nullptr) stream = &create_stream(context, true);
    return *stream;
  }
  const auto is_it = [&](const Stream& stream) { return &stream == handle && !stream.destroyed; };
  require(std::ranges::any_of(queues.streams, is_it), CUDA_ERROR_INVALID_HANDLE, "not a live stream");
  return *handle;
}

Stream& own_stream(CUstream handle) {
  Stream& stream = find_stream(handle);
  require(stream.context == &current_context(), CUDA_ERROR_INVALID_HANDLE, "the stream is another context's");
  return stream;
}

Clock enqueue(Stream& stream, std::function<void(const Work&)> run) {
  return push(stream, 0, std::move(run));
}

void enqueue_computation(Stream& stream, std::function<void(const Work&)> run, std::uint64_t milliseconds) {
  push(stream, milliseconds, std::move(run));
}

bool has_run(const Clock& moment) { return queues.done.follows(moment); }

void wait_for(const Clock& moment) {
  run_until(moment);
  queues.seen_by_host.join(moment);
}

}  // namespace fake_cuda
