#include "io/file_call.hpp"

#include <fmt/core.h>

#include <cstddef>

#include "array/refusal.hpp"

namespace opx::io {

void FileCall::refuse(std::string_view problem) const { opx::refuse<FormatError>(asked, site, problem); }

std::string excerpt(std::string_view bytes) {
  constexpr std::size_t longest = 40;
  std::string shown;
  for (const char byte : bytes.substr(0, longest)) {
    const auto code = static_cast<unsigned char>(byte);
    shown += code >= ' ' && code <= '~' ? std::string(1, byte) : fmt::format("\\x{:02x}", code);
  }
  return fmt::format("\"{}{}\"", shown, bytes.size() > longest ? "..." : "");
}

}  // namespace opx::io
