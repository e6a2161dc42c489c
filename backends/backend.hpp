#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "backends/findings.hpp"
#include "backends/plans/plan.hpp"
#include "opx/device.hpp"

namespace opx {

// Each has a header of its own. A plan's `written()` gives pointers to the views that it writes; some may be
// null.
struct BlasPlan;
struct LapackPlan;
struct ScanPlan;
struct GatherPlan;
struct CompactPlan;
struct RandomPlan;
struct EncodingPlan;
struct FusedPlan;
struct SoftmaxPlan;

struct RunOptions {
  /// Queued work is to be timed by the device.
  bool timed = false;
  bool allows_tf32 = false;
  Watch watch{};
  int threads = 1;
};

struct Completion {
  Findings findings;
  std::int64_t device_ns = 0;
};

enum class Wait : std::uint8_t { no, yes };

/// Stands for a piece of queued work. Any thread may hold it.
class Ticket {
 public:
  Ticket() = default;
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  virtual ~Ticket() = default;

  /// Gives the completion, once; nothing if the work isn't done and `wait` is `no`.
  virtual std::optional<Completion> collect(Wait wait) = 0;
};

struct Outcome {
  /// Set if work that is timed or watched was queued. Its findings then come with its completion.
  std::unique_ptr<Ticket> ticket{};
  Findings findings{};
  /// A number that the host is owed, such as LAPACK's status. Work that has one waits for it.
  std::int64_t info = 0;
  /// The host has had to wait for a device.
  bool waited = false;
};

/// What the executioner gives plans to. `run` may do the work or only queue it, on the device of the plan's
/// buffers; one thread's work is done in the order given. A back end that queues copies what it needs from
/// the plan, and keeps freed memory until the work that uses it is done.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  /// The kernels and libraries in use, for people.
  [[nodiscard]] virtual std::string description(Device device) const = 0;

  virtual Outcome run(const MapPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const ReducePlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const BlasPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const LapackPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const ScanPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const GatherPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const CompactPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const RandomPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const EncodingPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const FusedPlan& plan, const RunOptions& options) = 0;
  virtual Outcome run(const SoftmaxPlan& plan, const RunOptions& options) = 0;

 protected:
  /// Trivial, so that a back end can be a static object that serves until the process ends.
  ~Backend() = default;
};

extern Backend& cpu_backend;

}  // namespace opx
