#pragma once

#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "array/state.hpp"
#include "backends/device_backend.hpp"
#include "backends/fault.hpp"
#include "executioner/device/queue.hpp"

namespace opx {

/// What an op's road has on a GPU and not on the CPU: operands are brought over or staged, work leaves
/// tickets, and a fault becomes a `DeviceError` that names the call.
class DeviceRun {
 public:
  DeviceRun(const Call& call, Device device);
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;
  ~DeviceRun();

  /// One of the call's arrays, or a copy of it, in the device's memory. It lives as long as this object.
  const Array& resident(const Array& operand);
  /// What the op is to write in place of `out`: `out` itself if that is resident.
  Array result_for(const Array& out);

  /// Gives the outcome's `info`.
  template <class Plan>
  std::int64_t run(const Plan& plan, RunOptions options) {
    const HostTimer timer = begin_work(options);
    Outcome outcome = guarded([&] { return backend_.run(plan, options); });
    return end_work(std::move(outcome), plan.written(), timer);
  }

  /// Waits for the value of a resident i64, and throws for earlier ops that panicked.
  std::int64_t read_count(const Array& total);

  /// Takes what the op wrote back to where the host wants it, and makes `result` that. It has the op
  /// observed, now or later. `known` are findings that needed no kernel.
  void finish(Observation& observation, Array& result, Findings known, std::int64_t started_at);

 private:
  template <class Action>
  auto guarded(Action action) const {
    try {
      return action();
    } catch (const DeviceFault& fault) {
      call_.refuse<DeviceError>("{}", fault.what());
    }
  }
  HostTimer begin_work(RunOptions& options);
  std::int64_t end_work(Outcome outcome, std::span<const View* const> written, const HostTimer& timer);

  const Call& call_;
  Device device_;
  DeviceBackend& backend_;
  /// Each of the op's arrays as it was given, and as the kernels see it.
  std::map<const ArrayState*, Array> residents_;
  /// Each array that the op writes as it was given, and what is written: itself, or a stand-in.
  std::vector<std::pair<Array, Array>> outs_;
  std::vector<std::unique_ptr<Ticket>> tickets_;
  bool waited_ = false;
};

}  // namespace opx
