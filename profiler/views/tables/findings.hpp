// Findings are the problems that a report shows first.

#pragma once

#include <string>
#include <vector>

#include "profiler/views/model/profile.hpp"

namespace opx::profiler::views {

enum class Concern { panic, layout, elements, rewrite, growth, copies, precision };

struct Fact {
  std::string label;
  std::string text;
};

struct Finding {
  Concern concern;
  Row row;
  /// The headline follows the site and the op, as in "loses 52 ms (31%) to its layout".
  std::string headline;
  std::vector<Fact> facts{};
  /// Code is in `backticks`.
  std::string advice{};
  double lost_ns = 0;
};

struct ReportFindings {
  /// Panics, lost digits, lost time, blow-ups and hidden copies, each with the worst first.
  std::vector<std::vector<Finding>> groups;
  double lost_ns = 0;
  /// The sites that have penalties but no measured loss. Each title is a sentence that sums its table up.
  Table harmless;
  Table unpriced;
};

ReportFindings findings_of(const Profile& profile);

/// Returns the price of a site that accesses many elements one by one, or its whole time if it has no price.
/// Returns 0 if it accesses few.
double element_loss(const Row& site);

}  // namespace opx::profiler::views
