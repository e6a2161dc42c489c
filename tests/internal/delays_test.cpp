// The readings of a thread's usage are made up here. A tick is half a nanosecond.

#include "profiler/delays.hpp"

#include <gtest/gtest.h>

namespace opx::profiler {
namespace {

/// The call starts 100 ns after the first reading, and takes 9000 ns, of which the thread ran for 3000.
Delays delays_with(ThreadUsage after) {
  after.ticks = 20'000;
  after.wall_ns = 10'000;
  after.cpu_ns = 3100;
  return delays_between({}, after, 200, 18'000);
}

TEST(Delays, HaveAPauseOnlyIfTheThreadWasPreemptedAndDidNotWait) {
  EXPECT_EQ(delays_with({.preemptions = 1}).paused_ticks, 12'000);
  EXPECT_EQ(delays_with({.preemptions = 1, .waits = 1}).paused_ticks, 0);
  EXPECT_EQ(delays_with({}).paused_ticks, 0) << "a sandbox's CPU clock may stand still";
}

TEST(Delays, HaveTheSystemsTimeOnlyIfThereWerePageFaults) {
  EXPECT_EQ(delays_with({.system_ns = 1000, .faults = 5}).fault_ticks, 2000);
  EXPECT_EQ(delays_with({.system_ns = 1000}).fault_ticks, 0);
  EXPECT_EQ(delays_with({.system_ns = 4000, .faults = 5, .preemptions = 1}).fault_ticks, 6000)
      << "no more than the call's own time";
}

}  // namespace
}  // namespace opx::profiler
