#include "profile.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "../protocol.hpp"
#include "panic.hpp"
#include "program_state.hpp"
#include "settings.hpp"
#include "support/common/ending_signals.hpp"
#include "support/common/no_cancellation.hpp"

namespace opx::preload {
namespace {

constexpr std::size_t most_blas_rows = 1024;
constexpr std::size_t most_events = 65536;
/// Drafts of the report take 1/5 of the time at first, and 1/100 later. A worker that is killed after moments
/// needs frequent drafts.
constexpr Index early_time_per_draft = 5;
constexpr Index later_time_per_draft = 100;
constexpr Index early_ns = 200'000'000;

struct Profile {
  Totals totals{.start_ns = now_ns(), .program_json = json_string(program_invocation_short_name)};
  /// When the next draft of the report is due.
  Index due_ns = 0;
  bool has_writer = false;
  bool finished = false;
  pid_t process = getpid();
  /// A process id outlives an exec, and may be used again.
  std::string file = settings().folder + "/blas-" + std::to_string(process) + '-' +
                     std::to_string(totals.start_ns) + ".json";
  std::string unfinished_file = file + ".part";
};

/// A mutex that knows whether a signal has interrupted the thread that holds it.
class ProfileMutex {
 public:
  void lock() {
    is_held_here.store(true, std::memory_order_relaxed);
    mutex_.lock();
  }

  /// Gives up after a second, since the holder may be waiting for malloc's lock, which the caller may hold.
  /// It fails at once if the caller is the holder.
  bool try_lock() {
    if (is_held_here.exchange(true)) return false;
    for (int tries = 0; tries < 1000; ++tries) {
      if (mutex_.try_lock()) return true;
      usleep(1000);
    }
    release_signal();
    return false;
  }

  void unlock() {
    mutex_.unlock();
    release_signal();
  }

  /// If this thread holds it, has the signal raised again at `unlock`, and returns true.
  static bool postpone(int number) {
    if (is_held_here) postponed_signal = number;
    return is_held_here;
  }

 private:
  static void release_signal() {
    is_held_here.store(false, std::memory_order_relaxed);
    if (postponed_signal != 0) raise(postponed_signal.exchange(0));
  }

  static inline thread_local std::atomic<bool> is_held_here = false;
  static inline thread_local std::atomic<int> postponed_signal = 0;
  std::mutex mutex_;
};

ProfileMutex profile_mutex;

/// The profile is never destroyed, since other threads may call BLAS while the program exits.
Profile& profile() {
  static auto* const only = new Profile;
  return *only;
}

BlasKey key_of(const Call& call) {
  BlasKey key{.sizes = {call.m, call.n, call.k}, .routine = call.routine.name};
  std::size_t matrices = 0;
  for (const Operand& operand : call.operands()) {
    const Shape& shape = operand.region.shape;
    if (shape.storage == Storage::vector) key.increments[key.vectors++] = operand.region.stride;
    if (shape.is_matrix() && shape.rows > 0) key.orders[matrices++] = shape.flipped ? 'C' : 'F';
  }
  return key;
}

/// The nearest whole number to 4 log2(ns), with no floating-point flag raised.
int duration_step(Index ns) {
  const auto bits = static_cast<Word>(std::max<Index>(ns, 1));
  const int octave = static_cast<int>(std::bit_width(bits)) - 1;
  const Word mantissa = (bits << 8U) >> octave;
  // 256 times 2^(1/8), 2^(3/8) and so on.
  return 4 * octave + (mantissa > 279) + (mantissa > 332) + (mantissa > 394) + (mantissa > 469);
}

/// The caller holds the lock. A failure is silent, since `opx run` removes the folder when its child ends.
void write_report(Profile& state, Stage stage) {
  if (state.finished || state.totals.sites.empty() || settings().folder.empty()) return;
  const KeepProgramState kept;
  const Index start_ns = now_ns();
  const NoCancellation no_cancellation;
  const char* const unfinished = state.unfinished_file.c_str();
  if (const int file = open(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666); file >= 0) {
    const bool whole = write_json_report(file, state.totals, start_ns, stage);
    if (close(file) == 0 && whole) std::rename(unfinished, state.file.c_str());
  }
  const bool is_early = start_ns - state.totals.start_ns < early_ns;
  state.due_ns = start_ns + (is_early ? early_time_per_draft : later_time_per_draft) * (now_ns() - start_ns);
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
  if (ProfileMutex::postpone(number)) return false;
  write_if_unlocked(Stage::signalled);
  return true;
}

void write_before_handling(int /*number*/) { write_if_unlocked(Stage::running); }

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
                   profile() = {};
                   profile_mutex.unlock();
                 });
  if (settings().folder.empty()) return;
  const std::string loaded = settings().folder + '/' + protocol::loaded_file;
  if (const int file = open(loaded.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600); file >= 0) close(file);
}

[[gnu::destructor]] void finish_at_exit() { finish_profile(); }

}  // namespace

Index now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void record_call(const Site& site, const Call& call, Index start_ns, Index end_ns) {
  const Index ns = end_ns - start_ns;
  const Counts counts{1, ns, call.bytes(), call.flops(), ns, ns};
  BlasKey key = key_of(call);
  const std::lock_guard lock(profile_mutex);
  Profile& state = profile();
  Totals& totals = state.totals;
  // The hooks can't go in at load time: Python installs its own handler only over the default action.
  if (totals.sites.empty() && !settings().folder.empty())
    hook_ending_signals({write_before_ending, write_before_handling});
  if (!state.has_writer && settings().period.count() > 0) start_writer(state);
  totals.sites[&site] += counts;
  if (totals.blas.size() >= most_blas_rows && !totals.blas.contains(key))
    key = {.overflow = true, .routine = key.routine};
  totals.blas[key] += counts;
  ++totals.durations[{site.routine, duration_step(ns)}];
  if (settings().traces) totals.events.push_back({&site, gettid(), start_ns, ns});
  if (totals.events.size() > most_events) {
    totals.events.pop_front();
    ++totals.dropped_events;
  }
  // Drafts let a process that is killed leave most of its counts.
  if (end_ns >= state.due_ns) write_report(state, Stage::running);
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
