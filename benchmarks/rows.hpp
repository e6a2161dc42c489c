#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contenders.hpp"
#include "race.hpp"

namespace bench {

/// The peers for one number of threads.
struct Field {
  explicit Field(int count) : threads(count), numpy("NumPy", count), torch("PyTorch", count) {}

  int threads;
  Peer numpy;
  Peer torch;
};

enum class Bound : std::uint8_t { at_most, at_least };

/// A ratio of times that opx has a target for.
struct Measure {
  std::string name;
  std::string ratio_text;
  std::vector<Contender> (*contenders)(const Problem&, const Field&);
  /// Computes the ratio from the contenders' times, which are in the same order as they are.
  Series (*ratio)(const std::vector<Series>&);
  Bound bound;
  double target;
};

struct Row {
  /// A name such as "panic/add/64K".
  std::string name;
  Measure measure;
  const Job* job;
  std::int64_t size;
  int rounds;
  bool on_all_cores;
};

/// The rows that run on all cores come last.
std::vector<Row> all_rows();

/// Leaves the counters `ratio`, `ratio_q1` and `ratio_q3` in `state`, and one of each contender's
/// nanoseconds.
void run_row(benchmark::State& state, const Row& row, const Field& field);

}  // namespace bench
