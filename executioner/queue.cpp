#include "executioner/queue.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "backends/fault.hpp"
#include "executioner/log.hpp"
#include "executioner/panic.hpp"
#include "executioner/settings.hpp"
#include "profiler/clock.hpp"
#include "support/float_mode.hpp"
#include "support/lifetime.hpp"

namespace opx {
namespace {

/// A driver's own queue is about as long, so a thread that is further ahead would wait anyway.
constexpr std::size_t most_unobserved = 1024;

/// A child has its parent's queues, but neither their threads nor their devices.
bool forked_with_queues = false;

/// It doesn't keep the elements, or a thread that runs ahead would hold the memory of all its dead arrays.
Array description_of(const Array& array) {
  const ArrayState& state = state_of(array);
  return make_array(nullptr, state.dtype, state.layout, 0, state);
}

/// An observation that owns what it points at.
struct Queued {
  Queued(const Observation& given, const Site& site)
      : observation(given), op(*given.call.op), label(op.label) {
    op.label = label;
    observation.call.op = &op;
    observation.call.site = site;
    if (given.result != nullptr) observation.result = &(result = description_of(*given.result));
    if (given.blas != nullptr) observation.blas = &(blas = *given.blas);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      Input& input = observation.call.inputs[i];
      if (input.array != nullptr) input.array = &(arrays[i] = description_of(*input.array));
      if (input.scalar != nullptr) input.scalar = &(scalars[i] = *input.scalar);
    }
  }
  Queued(const Queued&) = delete;
  Queued& operator=(const Queued&) = delete;
  ~Queued() = default;

  /// Says whether all its work is done.
  bool collect(Wait wait) {
    for (; !tickets.empty(); tickets.pop_back()) {
      try {
        const std::optional<Completion> part = tickets.back()->collect(wait);
        if (!part) return false;
        total.findings.merge(part->findings);
        total.device_ns += part->device_ns;
      } catch (const DeviceFault&) {
        // A device that has failed stays so, and its next op or wait says that.
      }
    }
    return true;
  }

  Observation observation;
  Op op;
  std::string label;
  Array result;
  profiler::BlasCall blas;
  std::array<Array, input_slots> arrays;
  std::array<Scalar, input_slots> scalars{0, 0, 0};
  std::vector<std::unique_ptr<Ticket>> tickets;
  Completion total;
  /// As they were at the call. Null if it isn't to panic.
  std::shared_ptr<const PanicOptions> panic;
};

class Queue;

struct Queues {
  std::mutex mutex;
  std::vector<Queue*> all;
  /// The names of files and functions. They last, since the profiler tells sites apart by address.
  std::set<std::string, std::less<>> texts;
};

/// A report takes this lock and then the profiler's. So does a fork, since lower layers are linked first.
const LockedAcrossFork<Queues> queues_fork_lock;

const char* lasting_copy(const char* text) {
  auto& queues = process_wide<Queues>();
  const std::lock_guard lock(queues.mutex);
  return queues.texts.emplace(text).first->c_str();
}

/// Other threads use it too, for a report and at exit.
class Queue {
 public:
  Queue() {
    auto& queues = process_wide<Queues>();
    const std::lock_guard lock(queues.mutex);
    queues.all.push_back(this);
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() {
    if (forked_with_queues) return;
    collect(Wait::yes);
    or_abort([this] { raise_findings(); });
    auto& queues = process_wide<Queues>();
    const std::lock_guard lock(queues.mutex);
    std::erase(queues.all, this);
  }

  void push(const Observation& observation, std::vector<std::unique_ptr<Ticket>> tickets, Findings known) {
    const Site& site = observation.call.site;
    auto queued =
        std::make_unique<Queued>(observation, Site{kept(site.file), site.line, kept(site.function)});
    queued->tickets = std::move(tickets);
    queued->total.findings = std::move(known);
    if (has_any(observation.mode, Mode::any_panic)) queued->panic = shared_panic_options();
    const std::lock_guard lock(mutex_);
    running_.push_back(std::move(queued));
    if (running_.size() < most_unobserved) return;
    const TransferTimer timer;
    collect_oldest(Wait::yes);
    timer.record(Transfer::wait, site, 0);
  }

  void collect(Wait wait) {
    const std::lock_guard lock(mutex_);
    while (!running_.empty() && collect_oldest(wait)) {
    }
  }

  std::unique_ptr<Queued> next_finding() {
    const std::lock_guard lock(mutex_);
    if (found_.empty()) return nullptr;
    std::unique_ptr<Queued> next = std::move(found_.front());
    found_.pop_front();
    return next;
  }

  void raise_findings() {
    try {
      while (const std::unique_ptr<Queued> next = next_finding()) raise(*next);
    } catch (const Panic&) {
      // Had the call thrown, the ops behind it would never have run; and they may only inherit its values.
      const std::lock_guard lock(mutex_);
      found_.clear();
      for (const std::unique_ptr<Queued>& later : running_) later->panic.reset();
      throw;
    }
  }

  static void raise(const Queued& queued) {
    const DefaultFloatMode float_mode;
    raise_panic(queued.observation, queued.total.findings, *queued.panic);
  }

  /// For when the thread or the process is ending, and there is no one to throw to.
  template <class Action>
  static void or_abort(Action action) noexcept {
    try {
      action();
    } catch (const std::exception& error) {
      static_cast<void>(std::fflush(nullptr));
      print_to_stderr(std::string(error.what()) + '\n');
      std::abort();
    }
  }

 private:
  bool collect_oldest(Wait wait) {
    const DefaultFloatMode float_mode;
    if (!running_.front()->collect(wait)) return false;
    std::unique_ptr<Queued> done = std::move(running_.front());
    running_.pop_front();
    if (records(done->observation.mode)) {
      const double ticks =
          static_cast<double>(done->total.device_ns) / profiler::Clock::nanoseconds_per_tick();
      record(done->observation, static_cast<std::int64_t>(ticks));
    }
    if (done->total.findings.first && done->panic) found_.push_back(std::move(done));
    return true;
  }

  /// A copy, since the plug-in that holds the text may be unloaded before the op is observed.
  const char* kept(const char* text) {
    const auto [entry, is_new] = texts_.try_emplace(text);
    if (is_new) entry->second = lasting_copy(text);
    return entry->second;
  }

  std::mutex mutex_;
  std::deque<std::unique_ptr<Queued>> running_;
  std::deque<std::unique_ptr<Queued>> found_;
  std::unordered_map<const char*, const char*> texts_;
};

void observe_at_exit() {
  if (forked_with_queues) return;
  if (Settings* const current = loaded_settings.load()) current->sync = true;  // Nobody will look again.
  record_all_queued();
  std::vector<std::unique_ptr<Queued>> found;
  {
    auto& queues = process_wide<Queues>();
    const std::lock_guard lock(queues.mutex);
    for (Queue* const queue : queues.all) {
      while (std::unique_ptr<Queued> next = queue->next_finding()) found.push_back(std::move(next));
    }
  }
  for (const std::unique_ptr<Queued>& next : found) Queue::or_abort([&] { Queue::raise(*next); });
}

[[maybe_unused]] const int queue_child_handler = pthread_atfork(nullptr, nullptr, [] {
  forked_with_queues = forked_with_queues || !process_wide<Queues>().all.empty();
  has_queued = false;
});

}  // namespace

void observe_later(const Observation& observation, std::vector<std::unique_ptr<Ticket>> tickets,
                   Findings known) {
  has_queued = true;
  PerThread<Queue>::get().push(observation, std::move(tickets), std::move(known));
}

void observe_queued(Wait wait) {
  Queue* const queue = PerThread<Queue>::existing();
  if (queue == nullptr) return;
  queue->collect(wait);
  queue->raise_findings();
}

void record_all_queued() {
  if (forked_with_queues) return;
  auto& queues = process_wide<Queues>();
  const std::lock_guard lock(queues.mutex);
  for (Queue* const queue : queues.all) queue->collect(Wait::yes);
}

// Exit handlers run last to first, and NVIDIA's libraries register theirs as they start.
void observe_before_teardown() { static_cast<void>(std::atexit(observe_at_exit)); }

}  // namespace opx
