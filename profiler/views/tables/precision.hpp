// These views show what the mode `shadow` found.

#pragma once

#include <vector>

#include "profiler/views/tables/findings.hpp"

namespace opx::profiler::views {

/// Returns the sites that are to blame for a result with too few correct digits, the greatest loss first.
std::vector<Finding> precision_findings(const Profile& profile);
/// Returns the sites at which the twins decide otherwise, the greatest share first.
std::vector<Finding> decision_findings(const Profile& profile);

Table lost_digit_table(const Profile& profile);

}  // namespace opx::profiler::views
