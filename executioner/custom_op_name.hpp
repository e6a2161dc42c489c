#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace opx {

/// Whether it is made of letters, digits, `_` and `.`.
inline bool is_name(std::string_view text) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}

/// Whether it is of the form PREFIX.NAME, which no release of opx will give to an op of its own. The reserved
/// prefixes are so in any case, since OPX_PANIC_SKIP takes opx's names in any.
inline bool is_host_op_name(std::string_view text) {
  const std::size_t dot = text.find('.');
  if (!is_name(text) || dot == 0 || dot == std::string_view::npos || text.ends_with('.')) return false;
  constexpr std::array<std::string_view, 3> reserved{"linalg", "host", "opx"};
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::none_of(reserved, [&](std::string_view prefix) {
    return std::ranges::equal(text.substr(0, dot), prefix, {}, lower);
  });
}

}  // namespace opx
