#pragma once

// A call's time on the clock includes delays that say more of the machine than of the program. The system
// counts them for each thread, but a reading takes microseconds, so only long calls are corrected.

#include <cstdint>

#include "support/common/clock.hpp"

namespace opx::profiler {

/// About 0.7 ms. A scheduler gives another program the core for longer than that.
inline constexpr std::int64_t long_call_ticks = std::int64_t{1} << 21;

struct Delays {
  /// The time for which the thread was preempted.
  std::int64_t paused_ticks = 0;
  /// The system's time in a call that had page faults. The system estimates it from its timer's ticks.
  std::int64_t fault_ticks = 0;
};

/// What the system has counted for a thread, at one moment.
struct ThreadUsage {
  std::int64_t ticks = 0;
  std::int64_t wall_ns = 0;
  std::int64_t cpu_ns = 0;
  std::int64_t system_ns = 0;
  std::int64_t faults = 0;
  std::int64_t preemptions = 0;
  /// How often the thread has given up the core by itself.
  std::int64_t waits = 0;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadUsage last_usage;

/// The tick of the thread's last reading, or of the start of its last call if that is later.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::int64_t last_seen_running = 0;

/// Updates both of those, and returns the present tick.
std::int64_t read_usage();

/// Returns the tick at which a call starts, and sees to it that `last_usage` is recent, and that no long
/// pause has come since.
inline std::int64_t start_timing() {
  const std::int64_t now = Clock::ticks();
  if (now - last_seen_running >= long_call_ticks || now - last_usage.ticks >= 4 * long_call_ticks)
      [[unlikely]]
    return read_usage();
  return last_seen_running = now;
}

/// Returns the delays of a call that began at about the first reading and ended just before the second.
Delays delays_between(const ThreadUsage& before, const ThreadUsage& after, std::int64_t started_at,
                      std::int64_t ticks);
/// Does the same for this thread's call that has just ended.
Delays delays_of(std::int64_t started_at, std::int64_t ticks);

/// Counts the delays of the call that this thread has just recorded. Only an op's may have page faults.
void record_delays(const Delays& delays);

}  // namespace opx::profiler
