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
  /// At its latest rate, until it overflows its dtype. Nothing if it has, or if the dtype isn't a float.
  std::optional<double> calls_left;
};

struct WatchedRange {
  Row row;
  std::optional<Growth> growth;
};

/// First those that blew up, the earliest first; then those that will; then those that f16 can't hold.
std::vector<WatchedRange> ranges_by_urgency(const Row& report);

}  // namespace opx::profiler::views
