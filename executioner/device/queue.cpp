#include "executioner/device/queue.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <string>
#include <utility>

#include "backends/device_backend.hpp"
#include "backends/fault.hpp"
#include "executioner/config/log.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/profiling/report_files.hpp"
#include "support/common/clock.hpp"
#include "support/lasting_text.hpp"
#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

/// A driver's own queue is about as long, so a thread that is further ahead would wait anyway.
constexpr std::size_t most_unobserved = 1024;

/// A child has its parent's queues, but neither their threads nor their devices.
bool forked_with_queues = false;

/// Drops the elements, or a thread that runs ahead would hold the memory of all its dead arrays.
Array description_of(const Array& array) {
  const ArrayState& state = state_of(array);
  return make_array(nullptr, state.dtype, state.layout, 0, state);
}

/// An op is done with a host array when it returns, so a copy of its provenance will do, unless it is
/// written.
std::shared_ptr<BufferProvenance> lasting_provenance(const Array& array, bool written) {
  const std::shared_ptr<Buffer>& buffer = state_of(array).buffer;
  if (buffer->shared_provenance()) return buffer->shared_provenance();
  if (written) return {buffer, &buffer->provenance()};
  auto copy = std::make_shared<BufferProvenance>();
  copy->set(buffer->provenance().get());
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
        host_ticks(work.host_ticks),
        call_time(queued_call_time_of(given, work.started_at)) {
    op.label = label;
    observation.call.op = &op;
    // The texts are copied, since the plug-in that holds them may be unloaded before the op is observed.
    observation.call.site.file = lasting_text(given.call.site.file);
    observation.call.site.function = lasting_text(given.call.site.function);
    if (has_any(given.mode, Mode::any_panic)) prepare_to_panic(given, work.awaited);
    const bool may_dump = panic && given.watched && !panic->dump.empty();
    if (may_dump || records(given.mode)) given.options.put_into(options.all, op);
    if (!may_dump)
      std::erase_if(options.all,
                    [](const auto& entry) { return entry.second.template get_if<Array>() != nullptr; });
    observation.options = OptionsRef(options);

    const auto keep = [may_dump](const Array& array) { return may_dump ? array : description_of(array); };
    if (given.result != nullptr) observation.result = &(result = keep(*given.result));
    if (given.more_origins != nullptr) observation.more_origins = &(more_origins = *given.more_origins);
    if (given.array_options != nullptr) keep_array_options(*given.array_options);
    if (given.blas != nullptr) observation.blas = &(blas = *given.blas);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      Input& input = observation.call.inputs[i];
      if (input.array != nullptr) input.array = &(arrays[i] = keep(*input.array));
      if (input.scalar != nullptr) input.scalar = &(scalars[i] = *input.scalar);
    }
  }
  Queued(const Queued&) = delete;
  Queued& operator=(const Queued&) = delete;

  void prepare_to_panic(const Observation& given, bool awaited) {
    panic = shared_panic_options();
    // Taking a stack trace costs more than queueing an op, but little beside waiting for one.
    context = context_of(add_to_op_history(given.call), awaited ? take_call_stack() : call_time.stack);
    fills = fills_buffer(given);
    for (std::size_t i = 0; i < input_slots; ++i) {
      if (const Array* const input = given.call.inputs[i].array)
        provenances[i] = lasting_provenance(*input, false);
    }
    if (given.result != nullptr) provenances.back() = lasting_provenance(*given.result, true);
  }

  void keep_array_options(const ArrayOptions& given) {
    observation.array_options = &(array_options = given);
    for (std::size_t slot = 0; slot < given.size(); ++slot) {
      if (const Array* const array = std::exchange(array_options[slot].array, nullptr))
        array_options[slot].provenance = (option_provenances[slot] = lasting_provenance(*array, false)).get();
    }
  }

  /// Call it in the order of the ops.
  void pass_on_provenance() {
    if (context.step.op == nullptr) return;
    operand_origins = pass_on(
        observation, {provenances[0].get(), provenances[1].get(), provenances[2].get(), provenances[3].get()},
        fills, total.findings.sources_seen, context.step.op);
  }

  /// The trace shows work where and when the device did it, and not on the thread that queued it.
  void trace_spans() {
    if (spans.empty() || host_ticks) return;
    const int thread = std::exchange(call_time.thread, 0);
    for (const StreamSpan& span : spans)
      profiler::record_span({op.name, name_of(op.op_class)}, observation.call.site, thread, span);
  }

  /// Returns whether all the op's work is done.
  bool collect(Wait wait) {
    for (; !tickets.empty(); tickets.pop_back()) {
      try {
        const std::optional<Completion> part = tickets.back()->collect(wait);
        if (!part) return false;
        total.findings.merge(part->findings);
        total.device_ns += part->device_ns;
        if (part->span) spans.push_back(*part->span);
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
  std::optional<std::int64_t> host_ticks;
  std::vector<StreamSpan> spans;
  /// The options at the time of the call. This is null if the op isn't to panic.
  std::shared_ptr<const PanicOptions> panic;
  CallTime call_time;
  struct Options {
    void operator()(Attributes& attributes) const { attributes = all; }
    Attributes all;
  } options;
  PanicContext context;
  std::array<std::shared_ptr<BufferProvenance>, input_slots + 1> provenances;
  Origins more_origins;
  ArrayOptions array_options;
  std::array<std::shared_ptr<BufferProvenance>, input_slots + 1> option_provenances;
  bool fills = false;
  OperandOrigins operand_origins{};
};

class Queue;

struct Queues {
  std::mutex mutex;
  std::vector<Queue*> all;
};

/// A report takes this lock and then the profiler's. So does a fork, since lower layers are linked first.
const LockedAcrossFork<Queues> queues_fork_lock;

/// One thread's queued ops. Other threads use it too, for a report and at exit.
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
    raise_panic(
        {queued.observation, queued.total.findings, queued.operand_origins, queued.context, *queued.panic});
  }

  /// Aborts if `action` throws, since nothing can catch an error while the thread or the process is ending.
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
      const double ticks = static_cast<double>(done->total.device_ns) / Clock::nanoseconds_per_tick();
      done->trace_spans();
      record(done->observation, done->host_ticks.value_or(static_cast<std::int64_t>(ticks)), done->call_time);
    }
    done->pass_on_provenance();
    if (done->total.findings.first && done->panic) found_.push_back(std::move(done));
    return true;
  }

  std::mutex mutex_;
  std::deque<std::unique_ptr<Queued>> running_;
  std::deque<std::unique_ptr<Queued>> found_;
};

void observe_at_exit() {
  if (forked_with_queues) return;
  if (Settings* const current = loaded_settings.load()) current->sync = true;  // No later check will come.
  cuda_backend->close_linalg();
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
  if (records(observation.mode)) note_neighbours(observation);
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

// Exit handlers run last to first, and the driver registers its own as it starts.
void observe_before_teardown() { static_cast<void>(std::atexit(observe_at_exit)); }

}  // namespace opx
