#include "executioner/device/queue.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <string>
#include <utility>

#include "backends/fault.hpp"
#include "executioner/config/log.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/report_files.hpp"
#include "executioner/config/settings.hpp"
#include "profiler/clock.hpp"
#include "support/process/float_mode.hpp"
#include "support/lasting_text.hpp"
#include "support/process/lifetime.hpp"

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

/// A host's array is done with when its op returns, so a copy of its story will do; but not if it is written.
std::shared_ptr<Story> lasting_story(const Array& array, bool written) {
  const std::shared_ptr<Buffer>& buffer = state_of(array).buffer;
  if (buffer->shared_story()) return buffer->shared_story();
  if (written) return {buffer, &buffer->story()};
  auto copy = std::make_shared<Story>();
  copy->set(buffer->story().get());
  return copy;
}

/// An observation that owns what it points at.
struct Queued {
  Queued(const Observation& given, QueuedWork work)
      : observation(given),
        op(*given.call.op),
        label(op.label),
        tickets(std::move(work.tickets)),
        total{std::move(work.known)},
        moment(moment_of(given.mode, work.started_at)) {
    op.label = label;
    observation.call.op = &op;
    // Copies, since the plug-in that holds the texts may be unloaded before the op is observed.
    observation.call.site.file = lasting_text(given.call.site.file);
    observation.call.site.function = lasting_text(given.call.site.function);
    if (has_any(given.mode, Mode::any_panic)) prepare_to_panic(given, work.awaited);
    const bool may_dump = panic && given.watched && !panic->dump.empty();
    if (may_dump || records(given.mode)) given.options.put_into(options.all);
    if (!may_dump)
      std::erase_if(options.all,
                    [](const auto& entry) { return entry.second.template get_if<Array>() != nullptr; });
    observation.options = OptionsRef(options);

    const auto keep = [may_dump](const Array& array) { return may_dump ? array : description_of(array); };
    if (given.result != nullptr) observation.result = &(result = keep(*given.result));
    if (given.more_origins != nullptr) observation.more_origins = &(more_origins = *given.more_origins);
    if (given.blas != nullptr) observation.blas = &(blas = *given.blas);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      Input& input = observation.call.inputs[i];
      if (input.array != nullptr) input.array = &(arrays[i] = keep(*input.array));
      if (input.scalar != nullptr) input.scalar = &(scalars[i] = *input.scalar);
    }
  }
  Queued(const Queued&) = delete;
  Queued& operator=(const Queued&) = delete;
  ~Queued() = default;

  void prepare_to_panic(const Observation& given, bool awaited) {
    panic = shared_panic_options();
    // A stack takes longer than queueing an op, and little beside waiting for one.
    scene = scene_of(take_step(given.call), awaited ? take_call_stack() : moment.stack);
    fills = fills_buffer(given);
    for (std::size_t i = 0; i < input_slots; ++i) {
      if (const Array* const input = given.call.inputs[i].array) stories[i] = lasting_story(*input, false);
    }
    if (given.result != nullptr) stories.back() = lasting_story(*given.result, true);
  }

  /// Call it in the order of the ops.
  void pass_on_stories() {
    if (scene.step.op == nullptr) return;
    ancestry = pass_on(observation, {stories[0].get(), stories[1].get(), stories[2].get(), stories[3].get()},
                       fills, total.findings.sightings, scene.step.op);
  }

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
  Moment moment;
  struct Options {
    void operator()(Attributes& attributes) const { attributes = all; }
    Attributes all;
  } options;
  Scene scene;
  std::array<std::shared_ptr<Story>, input_slots + 1> stories;
  Origins more_origins;
  bool fills = false;
  Ancestry ancestry{};
};

class Queue;

struct Queues {
  std::mutex mutex;
  std::vector<Queue*> all;
};

/// A report takes this lock and then the profiler's. So does a fork, since lower layers are linked first.
const LockedAcrossFork<Queues> queues_fork_lock;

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

  void push(const Observation& observation, QueuedWork work) {
    const Site& site = observation.call.site;
    auto queued = std::make_unique<Queued>(observation, std::move(work));
    const std::lock_guard lock(mutex_);
    running_.push_back(std::move(queued));
    if (running_.size() < most_unobserved) return;
    const HostTimer timer;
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
    raise_panic({queued.observation, queued.total.findings, queued.ancestry, queued.scene, *queued.panic});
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
      record(done->observation, static_cast<std::int64_t>(ticks), done->moment);
    }
    done->pass_on_stories();
    if (done->total.findings.first && done->panic) found_.push_back(std::move(done));
    return true;
  }

  std::mutex mutex_;
  std::deque<std::unique_ptr<Queued>> running_;
  std::deque<std::unique_ptr<Queued>> found_;
};

void observe_at_exit() {
  if (forked_with_queues) return;
  if (Settings* const current = loaded_settings.load()) current->sync = true;  // Nobody will look again.
  record_all_queued();
  measure_before_teardown();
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

void observe_later(Observation& observation, QueuedWork work) {
  has_queued = true;
  if (records(observation.mode)) {
    note_neighbours(observation);
    // Pricing may compile kernels, which is barred by a handler that the op's own compile has registered.
    static std::once_flag once;
    std::call_once(once, observe_before_teardown);
  }
  PerThread<Queue>::get().push(observation, std::move(work));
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
