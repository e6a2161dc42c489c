#include "executioner/device/device_run.hpp"

#include <utility>

#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/profiling/reporter.hpp"
#include "support/common/clock.hpp"

namespace opx {

DeviceRun::DeviceRun(const Call& call, Device device)
    : call_(call), device_(device), backend_(*guarded([&] { return &open_gpu(device); })) {
  if (call.op->needs_linalg_libraries) guarded([&] { open_gpu_linalg(device); });
  backend_.begin_range(call.op->name);
}

DeviceRun::~DeviceRun() { backend_.end_range(); }

const Array& DeviceRun::resident(const Array& operand) {
  const ArrayState* const given = &state_of(operand);
  if (const auto known = residents_.find(given); known != residents_.end()) return known->second;
  Array brought = guarded([&] {
    const Array host = host_owned(operand);
    if (host.has_value()) return stage(host, device_, call_.site);
    bring_to_device(*given, call_.site);
    return operand;
  });
  return residents_[given] = std::move(brought);
}

Array DeviceRun::result_for(const Array& out) {
  const auto writable = [&] {
    const Array host = host_owned(out);
    if (!host.has_value()) return resident(out);
    const auto known = residents_.find(&state_of(out));
    if (known != residents_.end() && &state_of(known->second) != known->first)
      return known->second;  // The op works in place.
    return guarded([&] { return storage_for(host, device_); });
  };
  return outs_.emplace_back(out, writable()).second;
}

HostTimer DeviceRun::begin_work(RunOptions& options) {
  options.allows_tf32 = settings().tf32.load(std::memory_order_relaxed);
  if (options.timed && profiler::is_tracing.load(std::memory_order_relaxed)) options.trace = &tickets_;
  note_queued(device_);
  return {};
}

std::int64_t DeviceRun::end_work(Outcome outcome, std::span<const View* const> written,
                                 const HostTimer& timer) {
  for (const View* const view : written) {
    if (view != nullptr && view->buffer != nullptr) note_written(*static_cast<DeviceBuffer*>(view->buffer));
  }
  if (outcome.ticket) tickets_.push_back(std::move(outcome.ticket));
  if (outcome.waited) timer.record(Transfer::wait, call_.site, 0);
  waited_ = waited_ || outcome.waited;
  return outcome.info;
}

void DeviceRun::time_on_host(const std::function<void()>& work) {
  guarded([&] { wait_for(device_, call_.site); });
  const std::int64_t started_at = Clock::ticks();
  work();
  guarded([&] { wait_for(device_, call_.site); });
  host_ticks_ = Clock::ticks() - started_at;
}

std::int64_t DeviceRun::read_count(const Array& total) {
  std::int64_t value = 0;
  const Array host = make_array(borrow_host_buffer(&value, nullptr), DType::i64, dense_layout({}, Order::c));
  guarded([&] { download(total, host, call_.site); });
  if (has_queued) observe_queued(Wait::no);
  return value;
}

void DeviceRun::finish(Observation& observation, Array& result, Findings known, std::int64_t started_at) {
  // A dump needs the operands before a later op writes them.
  const bool may_dump = observation.watched && !shared_panic_options()->dump.empty();
  guarded([&] {
    for (const auto& [out, written] : outs_) {
      if (&state_of(out) != &state_of(written)) {
        download(written, host_owned(out), call_.site);
        if (&state_of(result) == &state_of(written)) result = out;
        waited_ = true;
      } else if (refresh_loan(written, call_.site)) {
        waited_ = true;
      }
    }
    if (may_dump || settings().sync.load(std::memory_order_relaxed)) {
      wait_for(device_, call_.site);
      waited_ = true;
    }
  });
  // The op is recorded only later, and the program may end before that.
  if (records(observation.mode) && reporter_is_due.load(std::memory_order_relaxed)) start_reporter();
  if (records(observation.mode) || has_any(observation.mode, Mode::any_panic))
    observe_later(observation, {std::move(tickets_), std::move(known), started_at, waited_, host_ticks_});
  if (waited_ && has_queued) observe_queued(Wait::yes);
}

}  // namespace opx
