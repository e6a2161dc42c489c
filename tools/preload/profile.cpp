#include "profile.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "../protocol.hpp"
#include "libraries.hpp"
#include "panic.hpp"
#include "program_state.hpp"
#include "settings.hpp"
#include "support/common/clock.hpp"
#include "support/common/ending_signals.hpp"
#include "support/common/no_cancellation.hpp"

namespace opx::preload {
namespace {

constexpr std::size_t most_events = 65536;
/// Drafts of the report take 1/5 of the time at first, and 1/100 later. A worker that is killed after moments
/// needs frequent drafts.
constexpr Index early_time_per_draft = 5;
constexpr Index later_time_per_draft = 100;
constexpr Index early_ns = 200'000'000;

struct Profile {
  Totals totals{.start_ns = Clock::nanoseconds(), .program_json = json_string(program_invocation_short_name)};
  /// When the next draft of the report is due.
  std::atomic<Index> due_tick = 0;
  std::atomic<bool> has_calls = false;
  std::atomic<bool> has_writer = false;
  bool finished = false;
  bool is_forked = false;
  pid_t process = getpid();
  /// A process id outlives an exec, and may be used again.
  std::string file = settings().folder + "/blas-" + std::to_string(process) + '-' +
                     std::to_string(totals.start_ns) + ".json";
  std::string unfinished_file = file + ".part";
};

[[gnu::noinline, gnu::cold]] Profile* first_profile() {
  // Another library's constructor may call BLAS before those of the preload have run.
  Clock::start();
  return new Profile;
}

/// The profile is never destroyed, since other threads may call BLAS while the program exits.
Profile*& current_profile() {
  static Profile* current = first_profile();
  return current;
}

Profile& profile() { return *current_profile(); }

constinit thread_local ThreadTotals* own_totals = nullptr;
constinit thread_local std::atomic<bool> holds_lock = false;
constinit thread_local std::atomic<int> postponed_signal = 0;
constinit thread_local std::atomic<bool> has_postponed_draft = false;

[[gnu::noinline, gnu::cold]] bool write_if_unlocked(Stage stage);

/// Call it before taking a lock of the profile, so that a signal's handler knows not to wait for that.
void begin_holding() {
  holds_lock.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void end_holding() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  holds_lock.store(false, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (postponed_signal != 0) raise(postponed_signal.exchange(0));
  if (has_postponed_draft && has_postponed_draft.exchange(false)) write_if_unlocked(Stage::running);
}

/// Locks what the threads share, and each one's own counts.
class ProfileMutex {
 public:
  void lock() {
    begin_holding();
    shared_.lock();
    profile().totals.for_each_thread([](ThreadTotals& thread) { thread.mutex.lock(); });
  }

  /// Gives up after a second, since a holder may be waiting for malloc's lock, which the caller may hold.
  /// It fails at once if the caller is a holder.
  bool try_lock() {
    if (holds_lock.exchange(true)) return false;
    int tries = 1000;
    const auto take = [&](std::mutex& mutex) {
      for (; !mutex.try_lock(); usleep(1000)) {
        if (--tries < 0) return false;
      }
      return true;
    };
    if (take(shared_)) {
      ThreadTotals* refusing = profile().totals.threads;
      while (refusing != nullptr && take(refusing->mutex)) refusing = refusing->next;
      if (refusing == nullptr) return true;
      unlock_until(refusing);
    }
    end_holding();
    return false;
  }

  void unlock() {
    unlock_until(nullptr);
    end_holding();
  }

  /// Runs `change`, which touches no thread's counts but may add a thread.
  template <class Change>
  void with_shared_part(const Change& change) {
    begin_holding();
    {
      const std::lock_guard lock(shared_);
      change();
    }
    end_holding();
  }

 private:
  void unlock_until(const ThreadTotals* end) {
    for (ThreadTotals* thread = profile().totals.threads; thread != end; thread = thread->next)
      thread->mutex.unlock();
    shared_.unlock();
  }

  std::mutex shared_;
};

constinit ProfileMutex profile_mutex;

/// Takes over the counts of a thread that has ended, if there is one, so that memory doesn't grow with
/// threads.
[[gnu::noinline, gnu::cold]] void join_profile() {
  const KeepProgramState kept;
  profile_mutex.with_shared_part([] {
    static const pthread_key_t at_thread_exit = [] {
      pthread_key_t key{};
      pthread_key_create(&key, [](void* /*unused*/) {
        if (own_totals != nullptr) std::exchange(own_totals, nullptr)->has_thread = false;
      });
      return key;
    }();
    Totals& totals = profile().totals;
    totals.for_each_thread([](ThreadTotals& thread) {
      if (own_totals == nullptr && !thread.has_thread.exchange(true)) own_totals = &thread;
    });
    if (own_totals == nullptr) {
      own_totals = new ThreadTotals;
      own_totals->next = totals.threads;
      totals.threads = own_totals;
    }
    pthread_setspecific(at_thread_exit, own_totals);
  });
}

/// The caller holds the lock. A failure is silent, since `opx run` removes the folder when its child ends.
void write_report(Profile& state, Stage stage) {
  if (!state.has_calls) return;
  state.due_tick = INT64_MAX;
  if (state.finished || settings().folder.empty()) return;
  const KeepProgramState kept;
  const Index start_ns = Clock::nanoseconds();
  const Index start_tick = Clock::ticks();
  state.totals.for_each_thread([](ThreadTotals& thread) { thread.settle(); });
  const NoCancellation no_cancellation;
  const char* const unfinished = state.unfinished_file.c_str();
  if (const int file = open(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666); file >= 0) {
    const bool whole = write_json_report(file, state.totals, start_ns, stage);
    if (close(file) == 0 && whole) std::rename(unfinished, state.file.c_str());
  }
  const bool is_early = start_ns - state.totals.start_ns < early_ns;
  state.due_tick =
      start_tick + (is_early ? early_time_per_draft : later_time_per_draft) * (Clock::ticks() - start_tick);
}

/// Writes the report of an ending process, maybe in a signal handler. Returns whether it was the last.
bool write_if_unlocked(Stage stage) {
  const KeepProgramState kept;
  // A child of vfork shares its parent's profile.
  if (profile().process != getpid() || !profile_mutex.try_lock()) return false;
  write_report(profile(), stage);
  const bool is_last = stage != Stage::running && !std::exchange(profile().finished, true);
  profile_mutex.unlock();
  return is_last;
}

/// If the signal interrupted this thread while it held the lock, unlocking raises the signal again.
bool write_before_ending(int number) {
  if (holds_lock) {
    postponed_signal = number;
    return false;
  }
  write_if_unlocked(Stage::signalled);
  return true;
}

void write_before_handling(int /*number*/) {
  profile().totals.had_signal = true;
  if (holds_lock) {
    has_postponed_draft = true;
  } else {
    write_if_unlocked(Stage::running);
  }
}

/// OPX_REPORT_EVERY must also show the last calls of a program that has gone idle. This thread writes one
/// draft and ends, so that it can't keep a program alive whose own threads have ended.
void start_writer(Profile& state) {
  const KeepProgramState kept;
  const auto write_soon = [](void* /*unused*/) -> void* {
    std::this_thread::sleep_for(
        std::min<std::chrono::nanoseconds>(settings().period, std::chrono::seconds(1)));
    const std::lock_guard lock(profile_mutex);
    write_report(profile(), Stage::running);
    profile().has_writer = false;
    return nullptr;
  };
  // The thread inherits this mask, and so takes none of the program's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  state.has_writer = pthread_create(&thread, nullptr, write_soon, nullptr) == 0;
  if (state.has_writer) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

[[gnu::constructor]] void start_profile() {
  const KeepProgramState kept;
  profile();
  pthread_atfork([] { profile_mutex.lock(); }, [] { profile_mutex.unlock(); },
                 [] {
                   postponed_signal = 0;  // It was sent to the parent.
                   profile_mutex.unlock();
                   current_profile() = new Profile{.is_forked = true};
                   own_totals = nullptr;
                 });
  if (settings().folder.empty()) return;
  const std::string loaded = settings().folder + '/' + protocol::loaded_file;
  if (const int file = open(loaded.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600); file >= 0) close(file);
}

[[gnu::destructor]] void finish_at_exit() {
  finish_profile();
  // A forked child may have inherited the loader's lock, and has its parent's libraries.
  if (settings().folder.empty() || settings().disabled || profile().is_forked) return;
  const KeepProgramState kept;
  try {
    const std::string lines = uncalled_libraries();
    if (lines.empty()) return;
    const std::string name = settings().folder + '/' + protocol::uncalled_file + std::to_string(getpid());
    if (const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600); file >= 0) {
      print(lines, file);
      close(file);
    }
  } catch (const std::bad_alloc&) {
    // The report does without this note.
  }
}

bool must_tell_process() {
  const Settings& asked = settings();
  return asked.traces || (asked.period.count() > 0 && !profile().has_writer);
}

/// Does what a call leaves for the whole process to do.
[[gnu::noinline, gnu::cold]] void tell_process(const Site& site, Index ticks, Index end_tick) {
  const KeepProgramState kept;
  Profile& state = profile();
  profile_mutex.with_shared_part([&] {
    // The hooks can't go in at load time: Python installs its own handler only over the default action.
    if (!state.has_calls.exchange(true) && !settings().folder.empty())
      hook_ending_signals({write_before_ending, write_before_handling});
    if (!state.has_writer && settings().period.count() > 0) start_writer(state);
    Totals& totals = state.totals;
    if (settings().traces) totals.events.push_back({&site, gettid(), Clock::nanoseconds(), ticks});
    if (totals.events.size() > most_events) {
      totals.events.pop_front();
      ++totals.dropped_events;
    }
  });
  // Drafts let a process that is killed leave most of its counts.
  if (end_tick < state.due_tick) return;
  const std::lock_guard lock(profile_mutex);
  if (end_tick >= state.due_tick) write_report(state, Stage::running);
}

}  // namespace

void set_in_call(bool is_in_call) {
  if (own_totals == nullptr) join_profile();
  own_totals->is_in_call.store(is_in_call, std::memory_order_relaxed);
}

bool another_thread_is_in_call() {
  bool found = false;
  profile().totals.for_each_thread(
      [&](const ThreadTotals& thread) { found |= &thread != own_totals && thread.is_in_call; });
  return found;
}

bool record_untimed_call(const SeenCall& call) {
  return !must_tell_process() && own_totals->add_untimed(call);
}

void record_call(const SeenCall& call, Index ticks, Index end_tick) {
  // The routine may have forked.
  if (own_totals == nullptr) join_profile();
  begin_holding();
  std::unique_lock lock(own_totals->mutex);
  const bool is_counted = own_totals->add(call, ticks);
  lock.unlock();
  end_holding();
  if (is_counted && (end_tick >= profile().due_tick || must_tell_process()))
    tell_process(call.counted, ticks, end_tick);
}

bool record_panic(const PanicRecord& panic) {
  const std::lock_guard lock(profile_mutex);
  std::vector<PanicRecord>& panics = profile().totals.panics;
  const auto known = std::ranges::find(panics, panic.site, &PanicRecord::site);
  const bool is_first = known == panics.end();
  ++(is_first ? panics.emplace_back(panic) : *known).times;
  if (is_first && settings().logs) write_report(profile(), Stage::running);
  return is_first;
}

void finish_profile() {
  if (!write_if_unlocked(Stage::exited) || !settings().logs) return;
  try {
    const std::lock_guard lock(profile_mutex);
    print(panic_summary(profile().totals));
  } catch (const std::bad_alloc&) {
    // The report has the panics too.
  }
}

}  // namespace opx::preload

// Python's `multiprocessing` ends its workers with `_exit`, which runs no destructor.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  opx::preload::write_if_unlocked(opx::preload::Stage::exited);
  _Exit(status);
}
