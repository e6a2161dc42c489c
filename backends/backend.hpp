#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/findings.hpp"
#include "backends/plans/plan.hpp"
#include "backends/stream_span.hpp"
#include "opx/device.hpp"

namespace opx {

class Ticket;

struct RunOptions {
  /// Queued work is to be timed by the device.
  bool timed = false;
  bool allows_tf32 = false;
  Watch watch{};
  int threads = 1;
  /// If set, it gets a ticket for each piece of queued work, whose completion has that piece's span.
  std::vector<std::unique_ptr<Ticket>>* trace = nullptr;
};

struct Completion {
  Findings findings;
  std::int64_t device_ns = 0;
  std::optional<StreamSpan> span{};
};

enum class Wait : std::uint8_t { no, yes };

/// A handle to a piece of queued work. Any thread may hold it.
class Ticket {
 public:
  Ticket() = default;
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  virtual ~Ticket() = default;

  /// Returns the completion, once only. Returns nothing if the work isn't done and `wait` is `no`.
  virtual std::optional<Completion> collect(Wait wait) = 0;
};

struct Outcome {
  /// It is set if timed or watched work was queued. The findings then come with its completion.
  std::unique_ptr<Ticket> ticket{};
  Findings findings{};
  /// A number that the caller needs, such as LAPACK's status. Work that produces one is waited for.
  std::int64_t info = 0;
  /// The calling thread had to wait for a device.
  bool waited = false;
};

// Each back end has a driver for each kind of plan, which is a specialisation of its `run` that the plan's
// header declares. A plan's `written()` gives pointers to the views that it writes; some may be null.

namespace cpu {
template <class Plan>
Outcome run(const Plan& plan, const RunOptions& options);

/// Names the kernels and libraries in use, for people.
std::string description();
}  // namespace cpu

namespace cuda {
/// Only queues the work, on the device of the plan's buffers and in the order of one thread's calls. It
/// copies what it needs from the plan, and keeps freed memory until the work that uses it is done.
template <class Plan>
Outcome run(const Plan& plan, const RunOptions& options);
}  // namespace cuda

/// Declares both back ends' drivers of a plan.
#define OPX_DRIVERS(Plan)                                        \
  template <>                                                    \
  Outcome cpu::run(const Plan& plan, const RunOptions& options); \
  template <>                                                    \
  Outcome cuda::run(const Plan& plan, const RunOptions& options)

OPX_DRIVERS(MapPlan);
OPX_DRIVERS(ReducePlan);

}  // namespace opx
