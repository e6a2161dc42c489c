#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "contenders.hpp"
#include "race.hpp"

namespace bench {

/// The peers for one number of threads.
struct Field {
  explicit Field(int count)
      : threads(count),
        numpy("NumPy", count, exchange),
        torch("PyTorch", count, exchange),
        onnx_runtime("ONNX Runtime", count, exchange) {}

  int threads;
  Exchange exchange;
  Peer numpy;
  Peer torch;
  Peer onnx_runtime;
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
  /// Reaching this share of the limit's speed meets the target too, unless it is 0.
  double share_of_limit = 0;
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

/// Leaves the counters `ratio`, `ratio_q1`, `ratio_q3`, `target` and `met` in `state`, and one of each
/// contender's nanoseconds. A row with a limit has `limit_share`, and one that a peer wins in `f32` has
/// `opx_error` and `peer_error`. A row whose model can't be had leaves none.
void run_row(benchmark::State& state, const Row& row, const Field& field);

}  // namespace bench
