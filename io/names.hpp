#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opx::io {

/// Says that no array is named `wanted`. It lists the names that there are or, of many, the nearest.
std::string missing_name_problem(std::string_view wanted, const std::vector<std::string>& names);

}  // namespace opx::io
