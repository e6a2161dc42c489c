#include "io/file_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

#include "array/elements/strings.hpp"

namespace opx::io {

std::string excerpt(std::string_view bytes, std::size_t longest) {
  std::string shown;
  // What follows 0xC2 may be a control character.
  const std::string_view start = bytes.substr(0, longest);
  const bool shows_letters = is_utf8(start) && start.find('\xC2') == std::string_view::npos;
  for (const char byte : start) {
    const auto code = static_cast<unsigned char>(byte);
    shown += (code >= ' ' && code <= '~') || (code > 0x7F && shows_letters) ? std::string(1, byte)
                                                                            : fmt::format("\\x{:02x}", code);
  }
  return fmt::format("\"{}{}\"", shown, bytes.size() > longest ? "..." : "");
}

std::string excerpts(const std::vector<std::string>& names) {
  constexpr std::size_t most = 30;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i)
    list += (i > 0 ? ", " : "") + quoted_name(names[i]);
  return names.size() > most ? fmt::format("{} and {} more", list, names.size() - most) : list;
}

}  // namespace opx::io
