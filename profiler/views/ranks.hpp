#pragma once

#include "profiler/views/model/profile.hpp"
#include "profiler/views/tables/table.hpp"

namespace opx::profiler::views {

Table rank_table(const Profile& profile);
Table spread_table(const Profile& profile);

}  // namespace opx::profiler::views
