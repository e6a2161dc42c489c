#include "profile.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "../protocol.hpp"
#include "host.hpp"
#include "panic.hpp"
#include "settings.hpp"

namespace opx::preload {
namespace {

constexpr std::size_t most_blas_rows = 1024;
constexpr std::size_t most_events = 65536;
/// Drafts take one part in so many of the time. A worker that lives for moments, and is then killed, needs
/// them often.
constexpr Index early_time_per_draft = 5;
constexpr Index later_time_per_draft = 100;
constexpr Index early_ns = 200'000'000;

struct Profile {
  Totals totals{.start_ns = now_ns()};
  /// When the next draft of the report is due.
  Index due_ns = 0;
  bool finished = false;
  pid_t process = getpid();
};

std::mutex profile_mutex;

/// Never destroyed: other threads may call BLAS while the program exits.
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
void write_report(Profile& state, bool complete) {
  if (state.finished || state.totals.sites.empty() || settings().folder.empty()) return;
  const KeepHostState kept;
  const Index start_ns = now_ns();
  // A process id outlives an exec, and may be used again.
  const std::string name = settings().folder + "/blas-" + std::to_string(getpid()) + '-' +
                           std::to_string(state.totals.start_ns) + ".json";
  const std::string draft = name + ".part";
  const std::string json = json_report(state.totals, start_ns, complete);
  // With `c`, a thread isn't cancelled here.
  if (std::FILE* const file = std::fopen(draft.c_str(), "wce")) {
    const bool whole = std::fwrite(json.data(), 1, json.size(), file) == json.size();
    if (std::fclose(file) == 0 && whole) std::rename(draft.c_str(), name.c_str());
  }
  const bool is_early = start_ns - state.totals.start_ns < early_ns;
  state.due_ns = start_ns + (is_early ? early_time_per_draft : later_time_per_draft) * (now_ns() - start_ns);
}

/// For OPX_REPORT_EVERY, which must also show the last calls of a program that has gone idle.
void start_writer() {
  const KeepHostState kept;
  const auto write_for_ever = [](void* /*unused*/) -> void* {
    for (;;) {
      std::this_thread::sleep_for(settings().period);
      const std::lock_guard lock(profile_mutex);
      write_report(profile(), false);
    }
  };
  // The thread inherits this mask, and so takes none of the program's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_t thread{}; pthread_create(&thread, nullptr, write_for_ever, nullptr) == 0)
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

[[gnu::constructor]] void start_profile() {
  const KeepHostState kept;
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
  if (totals.sites.empty() && settings().period.count() > 0) start_writer();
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
  // So that a process that is killed leaves most of its counts.
  if (end_ns >= state.due_ns) write_report(state, false);
}

bool record_panic(const Site& site, const PanicRecord& panic) {
  const std::lock_guard lock(profile_mutex);
  const auto [row, is_first] = profile().totals.panics.try_emplace(&site, panic);
  ++row->second.count;
  if (is_first && settings().logs) write_report(profile(), false);
  return is_first;
}

void finish_profile() {
  const std::lock_guard lock(profile_mutex);
  Profile& state = profile();
  write_report(state, true);
  if (!std::exchange(state.finished, true) && settings().logs) print(panic_summary(state.totals));
}

}  // namespace opx::preload

// Python's `multiprocessing` ends its workers so.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  using namespace opx::preload;
  // A child of vfork shares its parent's profile, and a signal's handler may have interrupted malloc or a
  // draft.
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  if (profile().process == getpid() && sigisemptyset(&blocked) != 0 && profile_mutex.try_lock())
    write_report(profile(), true);
  _Exit(status);
}
