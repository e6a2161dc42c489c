#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contenders.hpp"
#include "race.hpp"

namespace bench {

enum class Bound : std::uint8_t {
  at_most,
  /// Also met if the target lies between the quartiles of the rounds.
  at_most_within_noise,
  at_least
};

/// A ratio of times that opx has a target for.
struct Measure {
  std::string name;
  std::string ratio_text;
  std::vector<Contender> (*contenders)(const Problem&, NumpyWorker&);
  /// From the contenders' times, in their order.
  Series (*ratio)(const std::vector<Series>&);
  Bound bound;
  double target;
};

struct Row {
  /// As in "panic/add/64K".
  std::string name;
  Measure measure;
  Op op;
  std::int64_t size;
  int rounds;
};

std::vector<Row> all_rows();

/// Leaves the counters `ratio`, `ratio_q1` and `ratio_q3` in `state`, and each contender's time in its label.
void run_row(benchmark::State& state, const Row& row, NumpyWorker& numpy);

}  // namespace bench
