#pragma once

// How the host learns, with no wait, that queued work is done, how long it took, and what it found.

#include <array>
#include <memory>
#include <vector>

#include "backends/backend.hpp"
#include "backends/cuda/runtime/kernels/arguments.hpp"
#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

struct Gpu;

/// Where one op's kernels leave their findings. Both parts are zero while no op has it.
struct EvidenceSlot {
  CUdeviceptr evidence = 0;
  volatile unsigned* alarm = nullptr;
  CUdeviceptr alarm_on_device = 0;
};

/// Events and slots, kept for reuse. The caller has `Exclusive` use of the device.
class TicketSupply {
 public:
  TicketSupply();

  CUevent take_event(bool timing);
  void give_back(CUevent event, bool timing) { events_[timing ? 1 : 0].push_back(event); }
  EvidenceSlot take_slot();
  void give_back(const EvidenceSlot& slot) { slots_.push_back(slot); }

  /// For reading and clearing slots, without waiting behind later ops.
  CUstream errands = nullptr;

 private:
  std::array<std::vector<CUevent>, 2> events_;
  std::vector<EvidenceSlot> slots_;
};

/// What a kernel's evidence says of the first bad element's operands.
enum class Operands : std::uint8_t { x, x_and_y, flaws };

/// All but `collect` and the destructor are for the one who has `Exclusive` use of the device.
class GpuTicket final : public Ticket {
 public:
  GpuTicket(Gpu& gpu, bool timed) : gpu_(gpu), timed_(timed) {}
  ~GpuTicket() override;

  [[nodiscard]] Lookout lookout(Watch watch, Operands operands);
  void begin(CUstream stream);
  void end(CUstream stream);
  /// The work failed, so what it wrote means nothing.
  void disregard_findings() { disregards_ = true; }

  std::optional<Completion> collect(Wait wait) override;

 private:
  [[nodiscard]] Findings read_evidence();

  Gpu& gpu_;
  bool timed_;
  bool collected_ = false;
  bool disregards_ = false;
  Operands operands_ = Operands::flaws;
  EvidenceSlot slot_;
  CUevent begun_ = nullptr;
  CUevent ended_ = nullptr;
};

}  // namespace opx::cuda
