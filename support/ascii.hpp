#pragma once

#include <string>
#include <string_view>

namespace opx {

/// This avoids `std::tolower`, which follows the program's locale.
inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

}  // namespace opx
