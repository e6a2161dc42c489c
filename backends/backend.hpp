#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "backends/blas_plan.hpp"
#include "backends/findings.hpp"
#include "backends/plan.hpp"
#include "opx/device.hpp"

namespace opx {

/// Names a piece of queued work.
using Ticket = std::uint64_t;

struct RunOptions {
  /// Whether someone will `collect` the work's completion, should it be queued.
  bool observed = false;
  Watch watch{};
  int threads = 1;
};

struct Outcome {
  /// Set if observed work was queued. Its findings then come with its completion.
  std::optional<Ticket> ticket{};
  Findings findings{};
  /// LAPACK's status. A routine that has one waits for it.
  std::int64_t info = 0;
};

struct Completion {
  Findings findings;
  std::int64_t device_ns = 0;
};

enum class Wait : std::uint8_t { no, yes };

/// All that the executioner knows of a device. `run` may do the work or only queue it; one thread's work is
/// done in the order given. A back end that queues copies what it needs from the plan, keeps freed memory
/// until the work that uses it is done, and makes `Buffer::host_data` wait for it.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  /// The kernels and libraries in use, for people.
  [[nodiscard]] virtual std::string description() const = 0;

  /// Throws `std::bad_alloc`.
  virtual std::shared_ptr<Buffer> allocate(std::size_t bytes, Device device) = 0;

  virtual Outcome run(const MapPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const ReducePlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const BlasPlan& plan, const RunOptions& options) = 0;

  /// Gives a ticket's completion, once; nothing if the work isn't done and `wait` is `no`.
  virtual std::optional<Completion> collect(Ticket ticket, Wait wait) = 0;

 protected:
  /// Trivial, so that a back end can be a static object that serves until the process ends.
  ~Backend() = default;
};

/// By `Device::Kind`.
extern std::array<std::atomic<Backend*>, 2> backends;

/// Null if this build or machine has none for the device.
inline Backend* find_backend(Device device) {
  return backends[static_cast<std::size_t>(device.kind())].load(std::memory_order_acquire);
}

/// Makes `backend`, which must outlive its use, serve a kind of device.
inline void install_backend(Device::Kind kind, Backend* backend) {
  backends[static_cast<std::size_t>(kind)] = backend;
}

}  // namespace opx
