#include "backends/cuda/runtime/span_ticket.hpp"

#include <algorithm>
#include <chrono>
#include <exception>

#include "backends/cuda/runtime/gpu.hpp"

namespace opx::cuda {
namespace {

/// The time between two events is a `float`, which has too few digits for a distant anchor.
constexpr std::int64_t anchor_life_ns = 1'000'000'000;

std::int64_t steady_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The caller has `Exclusive` use of the device.
std::shared_ptr<const ClockAnchor> recent_anchor(Gpu& gpu) {
  auto& anchors = gpu.anchors;
  if (!anchors.empty() && steady_ns() - anchors.back()->host_ns < anchor_life_ns) return anchors.back();
  // An anchor that no ticket holds is reused.
  const auto unused = std::ranges::find(anchors, 1, &std::shared_ptr<ClockAnchor>::use_count);
  if (unused != anchors.end()) {
    std::iter_swap(unused, anchors.end() - 1);
  } else {
    anchors.push_back(std::make_shared<ClockAnchor>(ClockAnchor{gpu.tickets.take_event(true)}));
  }
  ClockAnchor& anchor = *anchors.back();
  driver().record_event(anchor.event, gpu.tickets.slot_stream);
  driver().synchronize_event(anchor.event);
  anchor.host_ns = steady_ns();
  return anchors.back();
}

}  // namespace

SpanTicket::~SpanTicket() {
  if (Gpu::lost_to_fork()) return;
  try {
    const std::lock_guard lock(gpu_.mutex);
    anchor_.reset();
    for (CUevent event : {begun_, ended_}) {
      if (event != nullptr) gpu_.tickets.give_back(event, true);
    }
  } catch (const std::exception&) {
    // The only harm is that the events aren't reused.
  }
}

void SpanTicket::begin(CUstream stream) {
  if (begun_ != nullptr) return;
  anchor_ = recent_anchor(gpu_);
  driver().stream_id(stream, &stream_id_);
  begun_ = gpu_.tickets.take_event(true);
  driver().record_event(begun_, stream);
}

void SpanTicket::end(CUstream stream) {
  begin(stream);
  ended_ = gpu_.tickets.take_event(true);
  driver().record_event(ended_, stream);
}

std::optional<Completion> SpanTicket::collect(Wait wait) {
  const ContextScope context(gpu_.context);
  if (wait == Wait::no && driver().query_event.unchecked(ended_) == CUDA_ERROR_NOT_READY) return std::nullopt;
  driver().synchronize_event(ended_);
  Completion completion;
  completion.span = {gpu_.device, stream_id_, anchor_->host_ns + ns_between(anchor_->event, begun_),
                     ns_between(begun_, ended_)};
  return completion;
}

}  // namespace opx::cuda
