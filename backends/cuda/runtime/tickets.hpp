#pragma once

// A ticket tells the host, with no wait, that queued work is done, how long it took, and what it found.

#include <array>
#include <vector>

#include "backends/backend.hpp"
#include "backends/cuda/runtime/kernels/arguments.hpp"
#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

struct Gpu;

/// The memory where one op's kernels leave their findings. It is all zeros while no op has it.
struct EvidenceSlot {
  CUdeviceptr evidence = 0;
  volatile unsigned* flag = nullptr;
  CUdeviceptr flag_on_device = 0;
};

/// Keeps events and slots for reuse. The caller has `Exclusive` use of the device.
class TicketSupply {
 public:
  TicketSupply();

  CUevent take_event(bool timing);
  void give_back(CUevent event, bool timing) { events_[timing ? 1 : 0].push_back(event); }
  EvidenceSlot take_slot();
  void give_back(const EvidenceSlot& slot) { slots_.push_back(slot); }

  /// Slots are read and cleared on this stream, so as not to wait behind later ops.
  CUstream slot_stream = nullptr;

 private:
  std::array<std::vector<CUevent>, 2> events_;
  std::vector<EvidenceSlot> slots_;
};

/// Whether the evidence holds the values of the first bad element's operands, or only their `NonFiniteBits`.
enum class Operands : std::uint8_t { x, x_and_y, non_finites };

/// Except for `collect` and the destructor, the caller has `Exclusive` use of the device.
class GpuTicket final : public Ticket {
 public:
  GpuTicket(Gpu& gpu, bool timed) : gpu_(gpu), timed_(timed) {}
  ~GpuTicket() override;

  [[nodiscard]] Checker checker(Watch watch, Operands operands);
  void begin(CUstream stream);
  void end(CUstream stream);
  /// Call this if the work failed, since what it wrote then means nothing.
  void disregard_findings() { disregards_ = true; }

  std::optional<Completion> collect(Wait wait) override;

 private:
  [[nodiscard]] Findings read_evidence();

  Gpu& gpu_;
  bool timed_;
  bool collected_ = false;
  bool disregards_ = false;
  Operands operands_ = Operands::non_finites;
  EvidenceSlot slot_;
  CUevent begun_ = nullptr;
  CUevent ended_ = nullptr;
};

}  // namespace opx::cuda
