#include "race.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>

#include <opx/opx.hpp>

namespace bench {
namespace {

/// Returns a copy in a float dtype, since the next contender may write to the same memory.
opx::Array result_of(const Problem& problem, const Contender& contender) {
  problem.out.assign(-7);  // No job gives -7, so a contender that writes nothing is caught.
  const opx::Array result = contender.result();
  return result.astype(result.dtype() == opx::DType::f32 ? opx::DType::f32 : opx::DType::f64).reshape({-1});
}

/// Returns the largest difference, as a share of the largest expected element.
double difference(const opx::Array& actual, const opx::Array& expected) {
  const opx::Array alike = actual.dtype() == expected.dtype() ? actual : actual.astype(expected.dtype());
  const auto gap = opx::norm_max(alike - expected).item<double>();
  return gap == 0 ? 0 : gap / opx::norm_max(expected).item<double>();
}

std::int64_t calls_per_turn(const Contender& contender, double turn_ns) {
  for (std::int64_t calls = 1;; calls *= 4) {
    // Each count is timed twice, since the first try may be slow.
    const double ns = std::min(contender.time(calls), contender.time(calls));
    if (ns >= turn_ns / 8)
      return std::max<std::int64_t>(std::llround(turn_ns / ns * static_cast<double>(calls)), 1);
  }
}

/// Takes the peers out of `order` whose best time so far is well behind another peer's median. Their median
/// stands for their other rounds.
void retire_slow_peers(const std::vector<Contender>& contenders, std::size_t rounds,
                       std::vector<Series>& times, std::vector<std::size_t>& order) {
  const auto so_far = [&](std::size_t i) { return Series(times[i][std::slice(0, rounds, 1)]); };
  double lead = std::numeric_limits<double>::infinity();
  for (const std::size_t i : order) {
    if (contenders[i].is_peer) lead = std::min(lead, median(so_far(i)));
  }
  std::erase_if(order, [&](std::size_t i) {
    if (!contenders[i].is_peer || so_far(i).min() < 1.5 * lead) return false;
    times[i] = median(so_far(i));
    return true;
  });
}

}  // namespace

double quantile(Series series, double share) {
  auto* const chosen = &series[std::lround(share * static_cast<double>(series.size() - 1))];
  std::nth_element(std::begin(series), chosen, std::end(series));
  return *chosen;
}

void compare_results(const Problem& problem, const std::vector<Contender>& contenders) {
  const opx::Array expected = result_of(problem, contenders[0]);
  for (std::size_t other = 1; other < contenders.size(); ++other) {
    if (!contenders[other].result) continue;
    const opx::Array actual = result_of(problem, contenders[other]);
    const double share = actual.size() == expected.size() ? difference(actual, expected) : 1;
    if (share <= problem.job->tolerance) continue;
    throw std::runtime_error(
        fmt::format("{} in {} and in {} differs by {:.2g} of its largest element, over {}", problem.job->name,
                    contenders[0].name, contenders[other].name, share, problem.job->tolerance));
  }
}

std::array<double, 2> errors_beside_f64(const Problem& problem, const Contender& one,
                                        const Contender& other) {
  const auto widened = [](const opx::Array& x) {
    return x.has_value() && x.dtype() == opx::DType::f32 ? x.astype(opx::DType::f64) : x;
  };
  const Problem wide{{widened(problem.x), widened(problem.y), widened(problem.out)}, problem.job};
  const opx::Array exact = result_of(wide, opx_contender(wide, opx::Mode::disabled));
  return {difference(result_of(problem, one), exact), difference(result_of(problem, other), exact)};
}

std::vector<Series> race(benchmark::State& state, const std::vector<Contender>& contenders, int threads) {
  // Threads take a while to wake, and OpenMP's spin for some milliseconds after their work.
  const double turn_ns = threads == 1 ? 1e6 : 5e6;
  const std::chrono::milliseconds rest(threads == 1 ? 0 : 10);
  std::vector<std::int64_t> calls(contenders.size(), 1);
  std::vector<Series> times(contenders.size(), Series(state.max_iterations));
  std::vector<std::size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);

  bool is_quiet = false;
  for (std::size_t round = 0; state.KeepRunning(); ++round) {
    if (round == 3) retire_slow_peers(contenders, round, times, order);
    std::shuffle(order.begin(), order.end(), std::mt19937(round));  // Nobody always follows the same rival.
    for (const std::size_t i : order) {
      if (!is_quiet) std::this_thread::sleep_for(rest);
      is_quiet = contenders[i].is_stopped;
      if (round == 0) {
        // A long call needs no calibration, and isn't made only for that.
        times[i][0] = contenders[i].time(1);
        if (times[i][0] > 4 * turn_ns) continue;
        calls[i] = calls_per_turn(contenders[i], turn_ns);
      }
      // The last turn may have emptied the caches. A call that fills a turn by itself outgrows them anyway.
      if (calls[i] > 1) contenders[i].time(1);
      times[i][round] = contenders[i].time(calls[i]) / static_cast<double>(calls[i]);
    }
  }
  return times;
}

}  // namespace bench
