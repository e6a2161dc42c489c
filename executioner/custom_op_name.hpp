#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "support/ascii.hpp"

namespace opx {

/// Whether it is made of letters, digits, `_` and `.`.
inline bool is_name(std::string_view text) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}

/// Whether it is of the form PREFIX.NAME, which no release of opx will give to an op of its own. The prefixes
/// are reserved in upper case too, since OPX_PANIC_SKIP ignores the case of opx's names.
inline bool is_custom_op_name(std::string_view text) {
  const std::size_t dot = text.find('.');
  if (!is_name(text) || dot == 0 || dot == std::string_view::npos || text.ends_with('.')) return false;
  constexpr std::array<std::string_view, 3> reserved{"linalg", "host", "opx"};
  return std::find(reserved.begin(), reserved.end(), lower_case(text.substr(0, dot))) == reserved.end();
}

}  // namespace opx
