#pragma once

#include <optional>
#include <vector>

#include "profiler/views/model/row.hpp"

namespace opx::profiler::views {

/// A range whose greatest magnitude keeps growing, by orders of magnitude.
struct Growth {
  double from;
  double to;
  double calls;
  /// The calls left until overflow at the latest rate. It is empty after an overflow, or for a non-float.
  std::optional<double> calls_left;
};

struct WatchedRange {
  Row row;
  std::optional<Growth> growth;
};

/// Returns the ranges that blew up, earliest first; then those that are growing; then others that had a NaN
/// or Inf; then those that f16 can't hold; then the rest.
std::vector<WatchedRange> ranges_by_urgency(const Row& report);

}  // namespace opx::profiler::views
