#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace opx::command {

using Variables = std::map<std::string, std::string>;

Variables environment_variables();

/// Unsets every OPX_* variable but those `kept`, so that the command's own ops are neither profiled nor
/// checked. It must come before the first use of the library.
void ignore_variables(std::initializer_list<std::string_view> kept = {});

}  // namespace opx::command
