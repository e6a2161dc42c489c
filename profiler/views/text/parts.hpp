// The whole text report and its summary share these parts.

#pragma once

#include <string>

#include "profiler/views/tables/findings.hpp"

namespace opx::profiler::views {

inline constexpr int least_columns = 60;

/// Returns the program's name, its totals and the report's notes.
std::string heading_text(const Profile& profile, std::size_t width);
std::string finding_text(const Profile& profile, const Finding& finding, std::size_t number,
                         std::size_t width);

}  // namespace opx::profiler::views
