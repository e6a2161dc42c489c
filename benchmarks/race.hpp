#pragma once

#include <benchmark/benchmark.h>

#include <array>
#include <valarray>
#include <vector>

#include "contenders.hpp"

namespace bench {

/// One figure for each round.
using Series = std::valarray<double>;

double quantile(Series series, double share);
inline double median(const Series& series) { return quantile(series, 0.5); }

/// Throws unless every contender's result agrees with the first one's.
void compare_results(const Problem& problem, const std::vector<Contender>& contenders);

/// Returns two contenders' errors beside opx's result in `f64`, as shares of its largest element.
std::array<double, 2> errors_beside_f64(const Problem& problem, const Contender& one, const Contender& other);

/// Each contender's nanoseconds per call. An iteration of `state` is a round, in which each has one short
/// turn: so whatever slows the machine for a while slows them alike, and drops out of that round's ratio.
/// A peer that is far behind another stops after three rounds.
std::vector<Series> race(benchmark::State& state, const std::vector<Contender>& contenders, int threads);

}  // namespace bench
