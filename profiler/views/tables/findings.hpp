// What a report leads with.

#pragma once

#include <string>
#include <vector>

#include "profiler/views/model/profile.hpp"

namespace opx::profiler::views {

enum class Concern { panic, layout, elements, growth, copies };

struct Fact {
  std::string label;
  std::string text;
};

struct Finding {
  Concern concern;
  Row row;
  /// Follows the site and the op, as in "loses 52 ms (31%) to its layout".
  std::string headline;
  std::vector<Fact> facts{};
  /// Code is in `backticks`.
  std::string advice{};
  double lost_ns = 0;
};

struct Findings {
  /// Panics, lost time, blow-ups and hidden copies, each with the worst first.
  std::vector<std::vector<Finding>> groups;
  double lost_ns = 0;
  /// The flagged sites that are no finding. Each title is a sentence that sums its table up.
  Table harmless;
  Table unpriced;
};

Findings findings_of(const Profile& profile);

/// All the time of a site that goes through many elements one by one, and none of one that takes a few.
double element_loss(const Row& site);

}  // namespace opx::profiler::views
