#pragma once

#include "profiler/views/profile.hpp"
#include "profiler/views/table.hpp"

namespace opx::profiler::views {

Table rank_table(const Profile& profile);
Table spread_table(const Profile& profile);

}  // namespace opx::profiler::views
