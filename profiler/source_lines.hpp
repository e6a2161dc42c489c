#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace opx::profiler {

/// Reads the program's source files, if they are known to be those that it was compiled from.
class SourceLines {
 public:
  /// Returns the line, trimmed and cut short, or "" if the file is unreadable, ambiguous or changed.
  std::string at(const std::string& file, int line);

 private:
  /// Returns an empty path unless exactly one file fits the path that the compiler was given.
  std::filesystem::path locate(const std::filesystem::path& given);

  std::map<std::string, std::vector<std::string>> files_;
  std::optional<std::set<std::string>> compile_folders_;
  std::optional<std::filesystem::file_time_type> built_at_;
};

}  // namespace opx::profiler
