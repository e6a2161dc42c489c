#include "race.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>

namespace bench {
namespace {

std::vector<double> result_of(const Problem& problem, const Contender& contender) {
  problem.out.assign(-7);  // No job gives -7, so a contender that writes nothing is caught.
  return contender.result().to_vector<double>();
}

std::int64_t calls_per_turn(const Contender& contender, double turn_ns) {
  std::int64_t calls = 1;
  // Each count is timed twice, since the first try may be slow.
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
  const std::vector<double> expected = result_of(problem, contenders[0]);
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (std::size_t other = 1; other < contenders.size(); ++other) {
    if (!contenders[other].result) continue;
    const std::vector<double> actual = result_of(problem, contenders[other]);
    for (std::size_t i = 0; i < std::max(expected.size(), actual.size()); ++i) {
      if (std::abs(actual.at(i) - expected.at(i)) <= problem.job->tolerance * largest) continue;
      throw std::runtime_error(fmt::format("element {} of {} is {} from {}, but {} from {}", i,
                                           problem.job->name, expected[i], contenders[0].name, actual[i],
                                           contenders[other].name));
    }
  }
}

std::vector<Series> race(benchmark::State& state, const std::vector<Contender>& contenders, int threads) {
  // Threads take a while to wake, and OpenMP's spin for some milliseconds after their work.
  const double turn_ns = threads == 1 ? 1e6 : 1e7;
  const std::chrono::milliseconds rest(threads == 1 ? 0 : 10);
  std::vector<std::int64_t> calls;
  calls.reserve(contenders.size());
  for (const Contender& contender : contenders) calls.push_back(calls_per_turn(contender, turn_ns));
  std::vector<Series> times(contenders.size(), Series(state.max_iterations));
  std::vector<std::size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);

  for (std::size_t round = 0; state.KeepRunning(); ++round) {
    std::shuffle(order.begin(), order.end(), std::mt19937(round));  // Nobody always follows the same rival.
    for (const std::size_t i : order) {
      std::this_thread::sleep_for(rest);
      // The last turn may have emptied the caches. A call that fills a turn by itself outgrows them anyway.
      if (calls[i] > 1) contenders[i].time(1);
      times[i][round] = contenders[i].time(calls[i]) / static_cast<double>(calls[i]);
    }
  }
  return times;
}

}  // namespace bench
