#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <opx/config.hpp>

#include "jobs.hpp"
#include "peer.hpp"

namespace bench {

/// One way to solve a problem.
struct Contender {
  std::string name;
  /// Makes that many calls, and gives the nanoseconds that they took.
  std::function<double(std::int64_t calls)> time;
  /// Makes one call for its result. It is empty for a baseline that has no result.
  std::function<opx::Array()> result{};
  /// Whether only the fastest of the contenders that have this counts, so that the others may stop early.
  bool is_peer = false;
  /// Whether it runs in a process that is stopped between its turns.
  bool is_stopped = false;
};

// opx and Eigen work on the problem's very buffers, and the peers on their own copies of them.

Contender opx_contender(const Problem& problem, opx::Mode mode, int threads = 1);
Contender eigen_contender(const Problem& problem, int threads);
/// The peer's exchange must hold the problem.
Contender peer_contender(const Problem& problem, const Peer& peer);

/// Times a lower bound: reading the job's operands and writing its result, or its share of a gemm.
Contender machine_limit(const Problem& problem, int threads);

/// Times the fastest read of these contiguous `f32` or `bf16` arrays that limits.hpp has.
Contender reading_limit(const std::vector<opx::Array>& arrays, int threads);
/// Times so many `f32` operations at the speed of a large gemm.
Contender gemm_limit(double flops, int threads);

/// Runs the calls in `count` single-threaded processes at once. The time is their mean divided by `count`.
Contender separate_processes(const Problem& problem, int count);

}  // namespace bench
