// Forked workers draw random numbers that differ from each other's, and repeat from run to run.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <set>

#include "support/checks.hpp"

namespace opx_test {
namespace {

std::uint64_t one_draw(const opx::Generator& generator = {}) {
  return opx::randint({}, {.high = inf, .generator = generator, .dtype = opx::DType::u64, .device = cpu})
      .item<std::uint64_t>();
}

std::uint64_t answer_of_worker(const std::function<std::uint64_t()>& work = [] { return one_draw(); }) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  std::uint64_t answer = 0;
  const pid_t child = fork();
  if (child == 0) {
    answer = work();
    _exit(write(ends[1], &answer, sizeof answer) > 0 ? 0 : 1);
  }
  close(ends[1]);
  EXPECT_EQ(read(ends[0], &answer, sizeof answer), 8);
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return answer;
}

/// Returns one draw each from two workers, a worker's worker and the parent.
std::vector<std::uint64_t> draws_of_a_family() {
  return {answer_of_worker(), answer_of_worker(), answer_of_worker([] { return answer_of_worker(); }),
          one_draw()};
}

[[noreturn]] void print_seeds_of_two_workers() {
  for (int worker = 0; worker < 2; ++worker)
    std::cerr << answer_of_worker([] { return opx::Generator().seed(); }) << ' ';
  std::cerr << "parent " << opx::Generator().seed() << '.';
  _exit(0);
}

// The seeds were worked out in Python, from SplitMix64's definition. Each run is a new process.
TEST(ForkedDrawsDeathTest, HaveTheSameSeedsOnEveryRunAndOthersOnAnotherRank) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(print_seeds_of_two_workers(), testing::ExitedWithCode(0),
              "12103184956288865414 6958662582421023978 parent 0.");
  setenv("OMPI_COMM_WORLD_RANK", "3", 1);
  EXPECT_EXIT(print_seeds_of_two_workers(), testing::ExitedWithCode(0),
              "4245316924387098546 11402846228068723600 parent 0.");
  unsetenv("OMPI_COMM_WORLD_RANK");
}

TEST(ForkedDraws, DifferAndRepeatAfterASeedThatWasSetBeforeTheFork) {
  std::set<std::uint64_t> all;
  for (const auto& [seed, counter] : {std::pair{0, 0}, {7, 0}, {7, 1}, {7, 7}}) {
    opx::Generator().reset(seed, counter);
    const std::vector<std::uint64_t> draws = draws_of_a_family();
    all.insert(draws.begin(), draws.end());
    EXPECT_EQ(draws.back(), one_draw(opx::Generator(seed, counter))) << "a fork changed the parent's";
    opx::Generator().reset(seed, counter);
    EXPECT_EQ(draws_of_a_family(), draws);
  }
  EXPECT_EQ(all.size(), 16U);
}

TEST(ForkedDraws, FollowASeedThatTheProgramGives) {
  const opx::Generator made_before(5);
  const std::uint64_t wanted = one_draw(opx::Generator(5));
  EXPECT_EQ(answer_of_worker([&] { return one_draw(made_before); }), wanted);
  EXPECT_EQ(answer_of_worker([] {
              opx::set_seed(5);
              return one_draw();
            }),
            wanted);
}

}  // namespace
}  // namespace opx_test
