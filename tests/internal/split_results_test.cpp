#include "backends/cpu/runtime/split_results.hpp"

#include <gtest/gtest.h>

namespace opx::cpu {
namespace {

class SplitResultsTest : public testing::Test {
 protected:
  static constexpr std::int64_t plenty = 1 << 20;

  [[nodiscard]] int team_for(std::size_t x, std::int64_t bytes = plenty, int allowed = 8) const {
    return split_.team_for(&arrays_.back(), &arrays_[x], bytes, allowed);
  }

  std::array<std::byte, 4> arrays_{};
  SplitResults split_;
};

TEST_F(SplitResultsTest, AnOpTakesTheWholeTeamThatHoldsAnOperandOrNone) {
  EXPECT_EQ(team_for(0), 1);
  split_.note_leader(arrays_.data(), 4);
  EXPECT_EQ(team_for(0), 4);
  EXPECT_EQ(team_for(1), 1);
  EXPECT_EQ(team_for(0, 3 * SplitResults::least_share), 1);
  EXPECT_EQ(team_for(0, plenty, 3), 1);
}

TEST_F(SplitResultsTest, AResultThatOneThreadOverwritesIsNoLongerSplit) {
  split_.note_leader(arrays_.data(), 4);
  split_.note_follower(arrays_.data(), 1);
  EXPECT_EQ(team_for(0), 1);
}

TEST_F(SplitResultsTest, AStallKeepsShortOpsOffTheTeamForAWhile) {
  using namespace std::chrono_literals;
  const SplitResults::Clock::time_point start(1h);
  split_.note_leader(arrays_.data(), 4);
  split_.note_time(start, start + 50us);
  EXPECT_FALSE(split_.is_paused(start + 60us));
  split_.note_time(start, start + 4ms);
  EXPECT_TRUE(split_.is_paused(start + 40ms));
  EXPECT_EQ(team_for(0), 1);
  EXPECT_FALSE(split_.is_paused(start + 1s));
}

TEST_F(SplitResultsTest, AChainOfFollowersEnds) {
  split_.note_leader(arrays_.data(), 4);
  split_.note_follower(&arrays_[1], team_for(0));
  EXPECT_EQ(team_for(1), 4);
  for (int op = 0; op < 20; ++op) split_.note_follower(&arrays_[1], team_for(1));
  EXPECT_EQ(team_for(1), 1);
}

}  // namespace
}  // namespace opx::cpu
