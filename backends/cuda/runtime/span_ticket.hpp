#pragma once

// A trace needs to know on which stream a piece of work ran, and when by the host's clock.

#include <memory>

#include "backends/backend.hpp"
#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

struct Gpu;

/// An event whose time the host knows, since the driver gives only the time between two events.
struct ClockAnchor {
  CUevent event = nullptr;
  std::int64_t host_ns = 0;
};

/// The caller of `begin` and `end` has `Exclusive` use of the device.
class SpanTicket final : public Ticket {
 public:
  explicit SpanTicket(Gpu& gpu) : gpu_(gpu) {}
  ~SpanTicket() override;

  /// Only the first call counts.
  void begin(CUstream stream);
  void end(CUstream stream);

  std::optional<Completion> collect(Wait wait) override;

 private:
  Gpu& gpu_;
  std::shared_ptr<const ClockAnchor> anchor_;
  unsigned long long stream_id_ = 0;
  CUevent begun_ = nullptr;
  CUevent ended_ = nullptr;
};

}  // namespace opx::cuda
