#include "variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace opx::command {

Variables environment_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('='); equals != std::string_view::npos)
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

void ignore_variables(std::initializer_list<std::string_view> kept) {
  for (const auto& [name, value] : environment_variables()) {
    if (name.starts_with("OPX_") && std::ranges::count(kept, name) == 0) unsetenv(name.c_str());
  }
}

}  // namespace opx::command
