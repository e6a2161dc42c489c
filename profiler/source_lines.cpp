#include "profiler/source_lines.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace opx::profiler {

std::string SourceLines::at(const std::string& file, int line) {
  constexpr std::uintmax_t largest_file = std::uintmax_t{4} << 20U;
  constexpr std::size_t longest_line = 200;
  const auto [entry, is_new] = files_.try_emplace(file);
  std::vector<std::string>& lines = entry->second;
  // The size of anything but a regular file is an error, and so the largest.
  if (std::error_code error; is_new && std::filesystem::file_size(file, error) <= largest_file) {
    std::ifstream stream(file);
    for (std::string text; std::getline(stream, text);) {
      text.erase(text.find_last_not_of(" \t\r") + 1);
      lines.push_back(text.substr(std::min(text.find_first_not_of(" \t"), text.size()), longest_line));
    }
  }
  return line >= 1 && line <= std::ssize(lines) ? lines[static_cast<std::size_t>(line) - 1] : "";
}

}  // namespace opx::profiler
