// These tests give the sampling of stacks made-up times.

#include "profiler/stack_schedule.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace opx_test {
namespace {

using opx::profiler::StackSchedule;

struct SampledLoop {
  /// The time that the samples give to each call of a round.
  std::vector<double> weights;
  std::int64_t stacks = 0;
  std::int64_t ticks = 0;
};

SampledLoop sample_loop(const std::vector<std::int64_t>& round, int rounds) {
  StackSchedule schedule;
  SampledLoop loop{std::vector<double>(round.size())};
  for (int i = 0; i < rounds; ++i) {
    for (std::size_t call = 0; call < round.size(); ++call) {
      if (!schedule.is_due(loop.ticks += round[call])) continue;
      loop.weights[call] += static_cast<double>(schedule.take(loop.ticks, round[call]));
      ++loop.stacks;
    }
  }
  return loop;
}

constexpr std::int64_t longest_gap = StackSchedule::longest_gap;

TEST(StackSchedule, TakesTheFirstCallsAndLongOnesExactly) {
  EXPECT_EQ(sample_loop({3, 50}, 32).weights, (std::vector<double>{96, 1600}));
  EXPECT_EQ(sample_loop({3, 2 * longest_gap}, 1000).weights[1], 2000.0 * longest_gap);
}

TEST(StackSchedule, WeighsShortCallsByTheirTimeEvenInALoopOfItsOwnPeriod) {
  constexpr int rounds = 40000;
  const std::vector<std::int64_t> round{longest_gap / 32, 3 * longest_gap / 32, 12 * longest_gap / 32};
  const SampledLoop loop = sample_loop(round, rounds);
  for (std::size_t call = 0; call < round.size(); ++call)
    EXPECT_NEAR(loop.weights[call] / static_cast<double>(rounds * round[call]), 1, 0.06) << call;
}

TEST(StackSchedule, TakesOneStackForEachMeanGapOfTinyCalls) {
  const SampledLoop loop = sample_loop({longest_gap / 1000}, 500000);
  EXPECT_NEAR(static_cast<double>(loop.stacks - StackSchedule::first_calls), 1000, 100);
}

}  // namespace
}  // namespace opx_test
