#pragma once

#include <string>
#include <string_view>

#include "profiler/views/model/profile.hpp"

namespace opx::profiler::views {

/// Escapes text for an element or a quoted attribute. Every text of a report goes through this.
std::string escaped(std::string_view text);
/// Escapes opx's own words, and writes the unit us as µs.
std::string escaped_figure(std::string_view text);

/// Draws the sampled stacks, or returns "" if there is none.
std::string flame_graph(const Profile& profile);
/// Draws the time by site and by class, or returns "" if no time was recorded.
std::string time_charts(const Profile& profile);
/// Draws the most urgent ranges over time.
std::string range_charts(const Profile& profile);

}  // namespace opx::profiler::views
