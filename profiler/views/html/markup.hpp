#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/views/model/profile.hpp"

namespace opx::profiler::views {

/// Fit for an element's text or a quoted attribute. Every text of a report goes through this.
std::string escaped(std::string_view text);
/// The same for opx's own words, with µs for us.
std::string escaped_figure(std::string_view text);

/// Time by site and by class. Empty if there is none.
std::string time_charts(const Profile& profile);
/// The most urgent ranges over time.
std::string range_charts(const Profile& profile);

}  // namespace opx::profiler::views
