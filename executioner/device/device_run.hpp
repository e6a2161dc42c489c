#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "array/state.hpp"
#include "backends/device_backend.hpp"
#include "backends/fault.hpp"
#include "executioner/device/gpu_exit.hpp"
#include "executioner/device/queue.hpp"

namespace opx {

/// The work that an op needs only on a GPU: operands are transferred or staged, kernels leave tickets, and a
/// fault becomes a `DeviceError` that names the call.
class DeviceRun {
 public:
  DeviceRun(const Call& call, Device device);
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;
  ~DeviceRun();

  /// Returns one of the call's arrays, or a copy of it, in device memory. It lives as long as this object.
  const Array& resident(const Array& operand);
  /// Returns the array that the op is to write: `out` if that is resident, or else a staging buffer.
  Array result_for(const Array& out);

  /// Returns the outcome's `info`.
  template <class Plan>
  std::int64_t run(const Plan& plan, RunOptions options) {
    const HostTimer timer = begin_work(options);
    Outcome outcome;
    if constexpr (has_cuda) outcome = guarded([&] { return cuda::run(plan, options); });
    return end_work(std::move(outcome), plan.written(), timer);
  }

  /// Runs `work` between two waits for the device, and takes that as the op's time.
  void time_on_host(const std::function<void()>& work);

  /// Waits for the value of a resident i64, and throws for earlier ops that panicked.
  std::int64_t read_count(const Array& total);

  /// Downloads any staged output, points `result` at the program's array, and has the op observed now or
  /// later. `known` are findings that needed no kernel.
  void finish(Observation& observation, Array& result, Findings known, std::int64_t started_at);

 private:
  template <class Action>
  auto guarded(Action action) const {
    try {
      return action();
    } catch (const DeviceFault& fault) {
      wait_if_exiting();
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
  /// Each array that the op writes as it was given, and what is written: itself, or a staging buffer.
  std::vector<std::pair<Array, Array>> outs_;
  std::vector<std::unique_ptr<Ticket>> tickets_;
  bool waited_ = false;
  std::optional<std::int64_t> host_ticks_;
};

}  // namespace opx
