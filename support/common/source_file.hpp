#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace opx {

/// Returns a source file's lines, trimmed and cut short. It returns none if the file is unreadable or huge,
/// or has changed since `built_at`.
std::vector<std::string> trimmed_lines(const std::filesystem::path& file,
                                       std::filesystem::file_time_type built_at);

}  // namespace opx
