#include <optional>
#include <set>

#include "entry.hpp"
#include "queue.hpp"

struct CUevent_st {  // NOLINT(readability-identifier-naming): the type behind CUDA's handle.
  fake_cuda::Context* context;
  bool timed;
  std::optional<fake_cuda::Clock> recorded = {};
};

using namespace fake_cuda;

namespace {

std::set<CUevent>& events = *new std::set<CUevent>;

CUevent_st& find_event(CUevent handle) {
  require(events.contains(handle), CUDA_ERROR_INVALID_HANDLE, "not an event");
  return *handle;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names aren't in our style.

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return enter(__func__, [&] {
    REQUIRE_ARGUMENT(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING);
    *stream = &create_stream(current_context(), flags == CU_STREAM_DEFAULT);
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return enter(__func__, [&] {
    require(&find_stream(stream) == stream, CUDA_ERROR_INVALID_HANDLE, "it is a default stream");
    stream->destroyed = true;
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return enter(__func__, [&] { *context = find_stream(stream).context; });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return enter(__func__, [&] { *id = find_stream(stream).index; });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return enter(__func__, [&] {
    current_context();
    Stream& stream = find_stream(handle);
    wait_for(enqueue(stream));
    require_no_fault(*stream.context);
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  return enter(__func__, [&] {
    Stream& stream = own_stream(handle);
    const std::optional<Clock>& recorded = find_event(event).recorded;
    REQUIRE_ARGUMENT(flags == CU_EVENT_WAIT_DEFAULT);
    if (recorded && settings().mistake != Mistake::drop_stream_wait) stream.clock.join(*recorded);
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return enter(__func__, [&] {
    REQUIRE_ARGUMENT((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0);
    Context& context = current_context();
    *event = new CUevent_st{.context = &context, .timed = (flags & CU_EVENT_DISABLE_TIMING) == 0};
    events.insert(*event);
  });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return enter(__func__, [&] {
    Stream& stream = own_stream(handle);
    require(find_event(event).context == stream.context, CUDA_ERROR_INVALID_HANDLE,
            "the event is another context's");
    event->recorded = enqueue(stream);
  });
}

CUresult cuEventQuery(CUevent event) {
  return enter(__func__, [&] {
    require_no_fault(*find_event(event).context);
    if (!event->recorded) return;
    require(has_run(*event->recorded), CUDA_ERROR_NOT_READY);
    wait_for(*event->recorded);
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return enter(__func__, [&] {
    current_context();
    if (find_event(event).recorded) wait_for(*event->recorded);
    require_no_fault(*event->context);
  });
}

// CUDA 13's header leads this name to a later version, which CUDA 12.0's driver lacks.
#undef cuEventElapsedTime
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return enter(__func__, [&] {
    for (CUevent event : {start, end}) {
      require(find_event(event).context == &current_context() && event->timed && event->recorded,
              CUDA_ERROR_INVALID_HANDLE, "an event is another context's, untimed, or not recorded");
    }
    require(has_run(*start->recorded) && has_run(*end->recorded), CUDA_ERROR_NOT_READY);
    *milliseconds =
        static_cast<std::int64_t>(end->recorded->milliseconds() - start->recorded->milliseconds());
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
