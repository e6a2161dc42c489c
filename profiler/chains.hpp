#pragma once

#include <vector>

#include "profiler/totals.hpp"

namespace opx::profiler {

/// Sites that could run as one pass.
struct Chain {
  std::vector<SiteKey> steps;
  /// `bytes` is the traffic of writing each intermediate result and reading it again.
  Counts counts;
};

/// A site is in one chain at most, with the neighbours that it most often has.
std::vector<Chain> chains_of(const Totals& totals);

}  // namespace opx::profiler
