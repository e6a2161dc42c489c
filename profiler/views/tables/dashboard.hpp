// The tables that follow the findings: ND4J's dashboard, and what opx adds.

#pragma once

#include <vector>

#include "profiler/views/model/profile.hpp"

namespace opx::profiler::views {

/// In the order of reading, without the empty ones.
std::vector<Table> dashboard_of(const Profile& profile);

/// Its first cells are the class, the calls and the time.
Table class_table(const Profile& profile);
Table long_op_table(const Profile& profile);
Table region_tree(const Profile& profile);
std::vector<Table> stack_trees(const Profile& profile);

}  // namespace opx::profiler::views
