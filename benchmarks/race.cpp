#include "race.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace bench {
namespace {

constexpr double turn_ns = 1e6;

std::vector<float> result_of(const Problem& problem, const Contender& contender) {
  problem.out.assign(-7);  // No op's answer, so a contender that writes nothing is caught.
  contender.time(1);
  contender.fetch_result();
  return problem.out.to_vector<float>();
}

std::int64_t calls_per_turn(const Contender& contender) {
  std::int64_t calls = 1;
  while (std::min(contender.time(calls), contender.time(calls)) < turn_ns / 2) calls *= 2;
  return calls;
}

}  // namespace

double quantile(Series series, double share) {
  auto* const chosen = &series[std::lround(share * static_cast<double>(series.size() - 1))];
  std::nth_element(std::begin(series), chosen, std::end(series));
  return *chosen;
}

void compare_results(const Problem& problem, const std::vector<Contender>& contenders) {
  const std::vector<float> expected = result_of(problem, contenders[0]);
  float largest = 0;
  for (const float value : expected) largest = std::max(largest, std::abs(value));
  for (std::size_t other = 1; other < contenders.size(); ++other) {
    const std::vector<float> actual = result_of(problem, contenders[other]);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (std::abs(actual[i] - expected[i]) <= problem.tolerance * largest) continue;
      throw std::runtime_error(fmt::format("element {} of {} is {} from {}, but {} from {}", i,
                                           to_string(problem.op), expected[i], contenders[0].name, actual[i],
                                           contenders[other].name));
    }
  }
}

std::vector<Series> race(benchmark::State& state, const std::vector<Contender>& contenders) {
  std::vector<std::int64_t> calls(contenders.size());
  std::transform(contenders.begin(), contenders.end(), calls.begin(), calls_per_turn);
  std::vector<Series> times(contenders.size(), Series(state.max_iterations));
  std::vector<std::size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);

  for (std::size_t round = 0; state.KeepRunning(); ++round) {
    for (const std::size_t i : order) {
      // The last turn may have emptied the caches. A call that fills a turn by itself outgrows them anyway.
      if (calls[i] > 1) contenders[i].time(1);
      times[i][round] = contenders[i].time(calls[i]) / static_cast<double>(calls[i]);
    }
    std::next_permutation(order.begin(), order.end());  // Nobody always follows the same rival.
  }
  return times;
}

}  // namespace bench
