#pragma once

#include <optional>
#include <string>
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
/// or Inf; then those that f16 can't hold; then the rest. A site's callers stand in its place, unless only
/// the whole of it grows.
std::vector<WatchedRange> ranges_by_urgency(const Row& report);

/// Returns a name for each range that tells it from the others of its site, or "" if there is none.
std::vector<std::string> caller_names_of(const std::vector<WatchedRange>& ranges);

/// Returns the share of a range's values that `dtype` would round to 0. Earlier reports don't have it.
std::optional<double> vanishing_share(const Row& range, const std::string& dtype);
/// Nearly every large result has a few tiny elements, so a smaller share is no reason to look at a site.
inline constexpr double notable_vanishing = 0.01;

}  // namespace opx::profiler::views
