#include "support/common/source_file.hpp"

#include <algorithm>
#include <fstream>
#include <system_error>

namespace opx {

std::vector<std::string> trimmed_lines(const std::filesystem::path& file,
                                       std::filesystem::file_time_type built_at) {
  constexpr std::uintmax_t largest_file = std::uintmax_t{4} << 20U;
  constexpr std::size_t longest_line = 200;
  std::error_code error;
  // The size of anything but a regular file is an error, and so the largest.
  if (std::filesystem::file_size(file, error) > largest_file ||
      std::filesystem::last_write_time(file, error) > built_at)
    return {};
  std::vector<std::string> lines;
  std::ifstream stream(file);
  for (std::string text; std::getline(stream, text);) {
    text.erase(text.find_last_not_of(" \t\r") + 1);
    lines.push_back(text.substr(std::min(text.find_first_not_of(" \t"), text.size()), longest_line));
  }
  return lines;
}

}  // namespace opx
