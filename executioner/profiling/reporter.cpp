#include "executioner/profiling/reporter.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <filesystem>
#include <system_error>

#include "executioner/config/environment.hpp"
#include "executioner/config/log.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/profiling/report_files.hpp"
#include "profiler/record.hpp"
#include "profiler/views/file_kinds.hpp"
#include "support/common/clock.hpp"
#include "support/common/ending_signals.hpp"
#include "support/common/no_cancellation.hpp"
#include "support/process/side_thread.hpp"

namespace opx {
namespace {

constexpr std::int64_t ns_per_ms = 1'000'000;
constexpr std::int64_t ns_per_second = 1000 * ns_per_ms;

/// A signal's handler may use all of it.
struct Reporter {
  /// The process in which the thread runs, or 0.
  std::atomic<pid_t> process = 0;
  std::atomic<pid_t> thread = 0;
  /// The CPU clock of that thread, or of the side thread that it waits for.
  std::atomic<clockid_t> clock = CLOCK_MONOTONIC;
  sem_t wake{};
  std::atomic<Occasion> occasion;
  /// These count the requests that have been made and served.
  std::atomic<int> asked = 0;
  std::atomic<int> served = 0;
  /// The last request that a thread gave up waiting for.
  std::atomic<int> abandoned = 0;
  /// The number of threads that will end the process once they have their report.
  std::atomic<int> ending_threads = 0;
  std::atomic<int> postponements = 0;
};
static_assert(std::atomic<Occasion>::is_always_lock_free);

constinit Reporter reporter;

/// `sleep_for` would let the thread be cancelled.
void sleep_ms(std::int64_t count) {
  const timespec span{0, count * ns_per_ms};
  const NoCancellation no_cancellation;
  nanosleep(&span, nullptr);
}

/// Whether all the program's threads have ended, after a `pthread_exit` in `main`.
bool reporter_is_alone() {
  // The link disappears when the main thread ends, though that thread stays in the list of tasks.
  if (char letter = 0; readlink("/proc/self/exe", &letter, 1) > 0) return false;
  try {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) == 2;
  } catch (const std::exception&) {
    return false;
  }
}

void serve_reports() {
  constexpr std::int64_t longest_wait_ns = 200 * ns_per_ms;
  reporter.thread = gettid();
  publish_work_clock(reporter.clock);
  const std::int64_t period_ns = environment().report_every.count() * ns_per_ms;
  std::int64_t due_ns = period_ns > 0 ? Clock::nanoseconds() + period_ns : INT64_MAX;
  while (!reporter_is_alone()) {
    const std::int64_t until_ns = std::min(due_ns, Clock::nanoseconds() + longest_wait_ns);
    const timespec until{until_ns / ns_per_second, until_ns % ns_per_second};
    sem_clockwait(&reporter.wake, CLOCK_MONOTONIC, &until);
    if (const int request = reporter.asked; request != reporter.served) {
      write_reports(reporter.occasion);
      reporter.served = request;
    } else if (Clock::nanoseconds() >= due_ns) {
      write_reports({Occasion::Kind::period});
      due_ns = Clock::nanoseconds() + period_ns;
    }
  }
  reporter.process = 0;
  // Returning would exit too, but the end of any thread that the last report starts would then exit again.
  std::exit(0);
}

constexpr int short_patience_ms = 250;
constexpr int usual_patience_ms = 5000;

/// Waits for the report, and returns false if the reporter stands still for `patience_ms`: it may need a lock
/// that the caller holds, such as malloc's. A signal's handler may call this.
bool ask_reporter(Occasion occasion, int patience_ms = usual_patience_ms) {
  constexpr int step_ms = 2;
  // The reporter itself may abort, if the program has corrupted the heap.
  if (reporter.process != getpid() || reporter.thread == gettid()) return true;
  if (reporter.served < reporter.abandoned) patience_ms = short_patience_ms;
  reporter.occasion = occasion;
  const int request = ++reporter.asked;
  sem_post(&reporter.wake);
  timespec before{};
  for (int still_ms = 0; reporter.served < request; still_ms += step_ms) {
    if (still_ms >= patience_ms) {
      reporter.abandoned = request;
      return false;
    }
    sleep_ms(step_ms);
    timespec now{};
    clock_gettime(reporter.clock, &now);
    if (now.tv_nsec != before.tv_nsec) still_ms = 0;
    before = now;
  }
  return true;
}

constinit std::terminate_handler programs_terminate = nullptr;

/// Has the signal sent again in a millisecond, if that hasn't been tried too often.
bool postpone_signal(int number) {
  constexpr int most_postponements = 20;
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = number;
  const itimerspec once{{}, {0, ns_per_ms}};
  timer_t timer{};
  return ++reporter.postponements <= most_postponements &&
         timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &once, nullptr) == 0;
}

bool report_before_ending(int number) {
  // The interrupted thread can release its locks only if the handler returns. It may not go on past an
  // abort or a write to a closed pipe, though.
  const bool can_wait = number != SIGABRT && number != SIGPIPE;
  if (reporter.process == getpid()) ++reporter.ending_threads;
  const int patience_ms = can_wait ? short_patience_ms : usual_patience_ms;
  return ask_reporter({Occasion::Kind::fatal_signal, number}, patience_ms) || !can_wait ||
         !postpone_signal(number);
}

void report_before_handling(int number) {
  constexpr int patience_ms = 1000;
  ask_reporter({Occasion::Kind::handled_signal, number}, patience_ms);
}

[[noreturn]] void report_on_terminate() {
  ++reporter.ending_threads;
  ask_reporter({Occasion::Kind::uncaught_exception});
  --reporter.ending_threads;
  if (programs_terminate != nullptr) programs_terminate();
  std::abort();
}

/// The library is unloaded after the program's own static objects, whose ops are thus in the report.
[[gnu::destructor]] void report_on_exit() {
  if (loaded_settings.load() == nullptr) return;
  // A thread that waits for its report would have ended the process by now, and not with this status.
  for (int waits = 0; reporter.ending_threads > 0 && waits < 300; ++waits) sleep_ms(100);
  // A handler blocks its signal, and one that calls `exit` may have interrupted malloc or an op.
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  if (sigisemptyset(&blocked) == 0 && reporter.process == getpid()) {
    ask_reporter({Occasion::Kind::exit});
  } else {
    write_reports({Occasion::Kind::exit});
  }
}

void install_ending_handlers() {
  if (!hook_ending_signals({report_before_ending, report_before_handling})) return;
  programs_terminate = std::get_terminate();
  std::set_terminate(report_on_terminate);
  static_cast<void>(std::at_quick_exit([] { ask_reporter({Occasion::Kind::quick_exit}); }));
}

}  // namespace

void begin_reporting(const Environment& environment) {
  profiler::is_tracing = std::ranges::any_of(environment.report_files, [](const std::string& file) {
    return profiler::view_for(file) == profiler::ViewKind::trace;
  });
  if (environment.report_files.empty() && !has_report(environment.mode)) return;
  reporter_is_due = true;
  pthread_atfork(nullptr, nullptr, [] {
    std::construct_at(&reporter);
    reporter_is_due = true;
  });
}

void start_reporter() {
  if (!reporter_is_due.exchange(false)) return;
  write_placeholders();
  sem_init(&reporter.wake, 0, 0);
  reporter.process = getpid();
  try {
    start_side_thread(serve_reports);
  } catch (const std::system_error& error) {
    reporter.process = 0;
    return print_to_stderr(fmt::format("opx: reports are written only at exit, for lack of a thread: {}.\n",
                                       error.code().message()));
  }
  install_ending_handlers();
}

}  // namespace opx
