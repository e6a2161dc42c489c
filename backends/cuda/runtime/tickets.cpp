#include "backends/cuda/runtime/tickets.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <exception>
#include <limits>

#include "backends/cuda/runtime/gpu.hpp"

namespace opx::cuda {
namespace {

/// Returns a value of the worst kind in the mask: NaN, then +Inf, then -Inf.
std::optional<double> worst_value(NonFiniteBits non_finites) {
  if ((non_finites & not_a_number) != 0) return std::numeric_limits<double>::quiet_NaN();
  if ((non_finites & positive_infinity) != 0) return HUGE_VAL;
  if ((non_finites & negative_infinity) != 0) return -HUGE_VAL;
  return std::nullopt;
}

double operand_value(const Evidence& evidence, int place) {
  constexpr int pieces = 64 / piece_bits;
  std::uint64_t bits = 0;
  for (int i = 0; i < pieces; ++i)
    bits |= (evidence.first[1 + place * pieces + i] & piece_mask) << (piece_bits * i);
  return std::bit_cast<double>(bits);
}

BadElement first_element(const Evidence& evidence, Operands operands) {
  const auto non_finites = [&](std::size_t place) {
    return static_cast<NonFiniteBits>(evidence.first[0] >> (non_finite_bits * place));
  };
  BadElement element{static_cast<std::int64_t>(~evidence.first[0] >> piece_bits),
                     worst_value(non_finites(0)).value_or(0)};
  for (std::size_t i = 0; i < element.operands.size(); ++i)
    element.operands[i] = worst_value(non_finites(i + 1));
  if (operands != Operands::non_finites) element.operands[x_slot] = operand_value(evidence, x_slot);
  if (operands == Operands::x_and_y) element.operands[y_slot] = operand_value(evidence, y_slot);
  return element;
}

}  // namespace

TicketSupply::TicketSupply() { driver().create_stream(&slot_stream, CU_STREAM_NON_BLOCKING); }

CUevent TicketSupply::take_event(bool timing) {
  std::vector<CUevent>& spare = events_[timing ? 1 : 0];
  CUevent event = nullptr;
  if (spare.empty()) {
    driver().create_event(&event, timing ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  } else {
    event = spare.back();
    spare.pop_back();
  }
  return event;
}

EvidenceSlot TicketSupply::take_slot() {
  if (slots_.empty()) {
    constexpr std::size_t batch = 2048;  // Pinning memory is slow, and may wait for the device.
    CUdeviceptr evidence = 0;
    driver().allocate(&evidence, batch * sizeof(Evidence));
    driver().set_bytes(evidence, 0, batch * sizeof(Evidence), slot_stream);
    driver().synchronize_stream(slot_stream);
    void* pinned = nullptr;
    driver().allocate_pinned(&pinned, batch * sizeof(unsigned), CU_MEMHOSTALLOC_DEVICEMAP);
    CUdeviceptr mapped = 0;
    driver().pinned_on_device(&mapped, pinned, 0);
    auto* const flags = static_cast<unsigned*>(pinned);
    std::fill_n(flags, batch, 0);
    for (std::size_t i = 0; i < batch; ++i)
      slots_.push_back({evidence + i * sizeof(Evidence), flags + i, mapped + i * sizeof(unsigned)});
  }
  const EvidenceSlot slot = slots_.back();
  slots_.pop_back();
  return slot;
}

GpuTicket::~GpuTicket() {
  if (Gpu::lost_to_fork()) return;
  try {
    const std::lock_guard lock(gpu_.mutex);
    for (CUevent event : {begun_, ended_}) {
      if (event != nullptr) gpu_.tickets.give_back(event, timed_);
    }
    // After an error, a kernel may yet write to the slot.
    if (slot_.flag != nullptr && collected_) gpu_.tickets.give_back(slot_);
  } catch (const std::exception&) {
    // The only harm is that the events and the slot aren't reused.
  }
}

Checker GpuTicket::checker(Watch watch, Operands operands) {
  gpu_.pool.freeing_idle_memory([this] { slot_ = gpu_.tickets.take_slot(); });
  operands_ = operands;
  return {reinterpret_cast<Evidence*>(slot_.evidence),
          reinterpret_cast<unsigned*>(slot_.flag_on_device),
          watch.nan,
          watch.inf,
          watch.only_new,
          {watch.overflowed[x_slot], watch.overflowed[y_slot], watch.overflowed[w_slot]},
          watch.intended};
}

void GpuTicket::begin(CUstream stream) {
  if (!timed_ || begun_ != nullptr) return;
  begun_ = gpu_.tickets.take_event(timed_);
  driver().record_event(begun_, stream);
}

void GpuTicket::end(CUstream stream) {
  begin(stream);
  ended_ = gpu_.tickets.take_event(timed_);
  driver().record_event(ended_, stream);
}

std::optional<Completion> GpuTicket::collect(Wait wait) {
  const ContextScope context(gpu_.context);
  if (wait == Wait::yes) {
    driver().synchronize_event(ended_);
  } else {
    const CUresult status = driver().query_event.unchecked(ended_);
    if (status == CUDA_ERROR_NOT_READY) return std::nullopt;
    driver().query_event.check(status);
  }
  Completion completion;
  if (timed_) completion.device_ns = ns_between(begun_, ended_);
  if (slot_.flag != nullptr && *slot_.flag != 0) completion.findings = read_evidence();
  collected_ = true;
  return completion;
}

Findings GpuTicket::read_evidence() {
  Evidence evidence{};
  CUstream slot_stream = gpu_.tickets.slot_stream;
  driver().copy_to_host(&evidence, slot_.evidence, sizeof evidence, slot_stream);
  driver().set_bytes(slot_.evidence, 0, sizeof evidence, slot_stream);
  driver().synchronize_stream(slot_stream);
  *slot_.flag = 0;
  if (disregards_) return {};
  const bool counted = evidence.nan_count + evidence.inf_count > 0;
  return {static_cast<std::int64_t>(evidence.nan_count),
          static_cast<std::int64_t>(evidence.inf_count),
          counted ? std::make_unique<BadElement>(first_element(evidence, operands_)) : nullptr,
          static_cast<std::int64_t>(evidence.negative_inf_count),
          {evidence.sources_seen}};
}

}  // namespace opx::cuda
