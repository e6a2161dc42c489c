#include "profiler/delays.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "profiler/speed_probe.hpp"

namespace opx::profiler {

std::int64_t read_usage() {
  constexpr std::int64_t billion = 1'000'000'000;
  probe_speed();
  // `getrusage` lags by up to a tick of the system's timer, unless this clock has just been read.
  timespec cpu{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  // The clocks come last, since a thread is often preempted as a system call returns.
  last_usage = {.ticks = Clock::ticks(),
                .wall_ns = Clock::nanoseconds(),
                .cpu_ns = cpu.tv_sec * billion + cpu.tv_nsec,
                .system_ns = usage.ru_stime.tv_sec * billion + usage.ru_stime.tv_usec * 1000,
                .faults = usage.ru_minflt,
                .preemptions = usage.ru_nivcsw,
                .waits = usage.ru_nvcsw};
  return last_seen_running = last_usage.ticks;
}

Delays delays_between(const ThreadUsage& before, const ThreadUsage& after, std::int64_t started_at,
                      std::int64_t ticks) {
  // A forked child's counts start again from 0.
  if (after.wall_ns <= before.wall_ns || after.cpu_ns < before.cpu_ns || ticks <= 0) return {};
  // Floats would set the program's flags.
  const auto ticks_in = [&](std::int64_t ns) {
    __extension__ using Wide = __int128;
    return static_cast<std::int64_t>(Wide{ns} * (after.ticks - before.ticks) /
                                     (after.wall_ns - before.wall_ns));
  };
  Delays delays;
  // A wait for a file, a lock or other threads is the call's own time, and can't be told from a pause.
  if (after.preemptions > before.preemptions && after.waits == before.waits) {
    const std::int64_t away = started_at + ticks - before.ticks - ticks_in(after.cpu_ns - before.cpu_ns);
    delays.paused_ticks = std::clamp<std::int64_t>(away, 0, ticks - 1);
  }
  if (after.faults > before.faults) {
    delays.fault_ticks = std::clamp<std::int64_t>(ticks_in(after.system_ns - before.system_ns), 0,
                                                  ticks - delays.paused_ticks);
  }
  return delays;
}

Delays delays_of(std::int64_t started_at, std::int64_t ticks) {
  const ThreadUsage before = last_usage;
  read_usage();
  return delays_between(before, last_usage, started_at, ticks);
}

}  // namespace opx::profiler
