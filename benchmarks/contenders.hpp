#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <opx/config.hpp>

#include "numpy_worker.hpp"
#include "problem.hpp"

namespace bench {

/// One way to solve a problem.
struct Contender {
  std::string name;
  /// Makes that many calls, and gives the nanoseconds that they took.
  std::function<double(std::int64_t calls)> time;
  /// Brings the last result into the problem's `out`, if it was written elsewhere.
  std::function<void()> fetch_result = [] {};
};

// opx and Eigen work on the problem's very buffers, and NumPy on its own copy of them.

Contender opx_contender(const Problem& problem, opx::Mode mode);
Contender eigen_contender(const Problem& problem);
Contender numpy_contender(const Problem& problem, NumpyWorker& worker);

}  // namespace bench
