// These tables follow the findings. They are ND4J's dashboard, and what opx adds to it.

#pragma once

#include <vector>

#include "profiler/views/model/profile.hpp"

namespace opx::profiler::views {

/// Returns the tables that aren't empty, in the order in which they are shown.
std::vector<Table> dashboard_of(const Profile& profile);

/// Each line starts with the class, the calls and the time, which the charts rely on.
Table class_table(const Profile& profile);
Table rank_table(const Profile& profile);
Table spread_table(const Profile& profile);
Table long_op_table(const Profile& profile);
Table blas_table(const Profile& profile);
Table range_table(const Profile& profile);
/// Returns the sampled stacks. A line's cells are its name, time, share and lost time, and a leaf is an op.
Table call_tree(const Profile& profile);
Table region_tree(const Profile& profile);
std::vector<Table> stack_trees(const Profile& profile);

}  // namespace opx::profiler::views
