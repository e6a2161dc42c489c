#include "variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <sstream>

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

Words items_of(std::string_view list) {
  Words items;
  std::istringstream stream{std::string(list)};
  for (std::string item; std::getline(stream >> std::ws, item, ',');) {
    item.erase(item.find_last_not_of(" \t\r\n") + 1);
    if (!item.empty()) items.push_back(item);
  }
  return items;
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

}  // namespace opx::command
