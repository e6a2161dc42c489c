#include "executioner/observer.hpp"

#include <cstdlib>
#include <deque>
#include <memory>

#include "executioner/log.hpp"
#include "executioner/panic.hpp"
#include "executioner/report_files.hpp"
#include "executioner/settings.hpp"
#include "profiler/clock.hpp"
#include "support/float_mode.hpp"
#include "support/lifetime.hpp"

namespace opx {
namespace {

void record(const Observation& observation, std::int64_t ticks) {
  const Call& call = observation.call;
  profiler::CallRecord record{{call.op->name, name_of(call.op->op_class)}, call.site, {}, {}, ticks};
  const std::array arrays{call.inputs[0].array, call.inputs[1].array, observation.result};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] == nullptr) continue;
    record.arrays[i] = &state_of(*arrays[i]);
    record.penalties.add_operand(record.arrays[i]->layout);
  }
  if (observation.tad_axes != 0) record.penalties.add_tad(record.arrays[0]->layout, observation.tad_axes);
  if (call.op->takes_mixed_orders) record.penalties.remove(Penalty::mixed_order);
  profiler::record_call(record);
  if (observation.blas != nullptr) profiler::record_blas(*observation.blas, ticks, observation.copied_bytes);
}

/// An observation that owns what it points at.
class Queued {
 public:
  Queued(const Observation& observation, Backend& backend, Ticket ticket)
      : observation_(observation), backend_(backend), ticket_(ticket), result_(*observation.result) {
    observation_.result = &result_;
    if (observation.blas != nullptr) observation_.blas = &(blas_ = *observation.blas);
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      Input& input = observation_.call.inputs[i];
      if (input.array != nullptr) input.array = &(arrays_[i] = *input.array);
      if (input.scalar != nullptr) input.scalar = &(scalars_[i] = *input.scalar);
    }
  }
  Queued(const Queued&) = delete;
  Queued& operator=(const Queued&) = delete;
  ~Queued() = default;

  std::optional<Completion> collect(Wait wait) { return backend_.collect(ticket_, wait); }
  [[nodiscard]] const Observation& observation() const { return observation_; }

 private:
  Observation observation_;
  Backend& backend_;
  Ticket ticket_;
  Array result_;
  profiler::BlasCall blas_;
  std::array<Array, 2> arrays_;
  std::array<Scalar, 2> scalars_{0, 0};
};

class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { drain_or_abort(); }

  void push(std::unique_ptr<Queued> queued) { queued_.push_back(std::move(queued)); }

  [[gnu::noinline]] void drain(Wait wait) {
    const DefaultFloatMode float_mode;
    while (!queued_.empty()) {
      const std::optional<Completion> completion = queued_.front()->collect(wait);
      if (!completion) return;
      const std::unique_ptr<Queued> done = std::move(queued_.front());
      queued_.pop_front();
      const double ticks =
          static_cast<double>(completion->device_ns) / profiler::Clock::nanoseconds_per_tick();
      observe(done->observation(), static_cast<std::int64_t>(ticks), completion->findings);
    }
  }

  /// The thread is ending, so there is no one to throw to.
  void drain_or_abort() noexcept {
    try {
      drain(Wait::yes);
    } catch (const std::exception& error) {
      print_to_stderr(std::string(error.what()) + '\n');
      std::abort();
    }
  }

 private:
  std::deque<std::unique_ptr<Queued>> queued_;
};

/// The library is unloaded after the host's own static objects, whose ops are thus in the report.
[[gnu::destructor]] void finish_at_exit() {
  if (loaded_settings.load() == nullptr) return;
  if (Queue* const queue = PerThread<Queue>::existing()) queue->drain_or_abort();
  write_reports();
}

}  // namespace

void observe(const Observation& observation, std::int64_t ticks, const Findings& findings) {
  if (records(observation.mode)) record(observation, ticks);
  if (findings.first) raise_panic(observation.call, *observation.result, findings);
}

void observe_later(const Observation& observation, Backend& backend, Ticket ticket) {
  has_queued = true;
  PerThread<Queue>::get().push(std::make_unique<Queued>(observation, backend, ticket));
}

void observe_queued(Wait wait) {
  if (Queue* const queue = PerThread<Queue>::existing()) queue->drain(wait);
}

void synchronize() { observe_queued(Wait::yes); }

}  // namespace opx
