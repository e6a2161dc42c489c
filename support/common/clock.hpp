#pragma once

#include <chrono>
#include <cstdint>

namespace opx {

/// Counts cycles if their rate is steady, since that counter is read in half the time, or else nanoseconds.
class Clock {
 public:
  /// Chooses the counter, once. Loading the library does this, so only code that may run sooner calls it.
  static void start();

  static std::int64_t ticks() {
#if defined(__x86_64__)
    if (uses_cycles) return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#endif
    return nanoseconds();
  }

  /// The rate is measured since the library was loaded, so that nothing waits for a calibration.
  static double nanoseconds_per_tick();

  static std::int64_t nanoseconds() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

 private:
  static bool uses_cycles;
};

}  // namespace opx
