#include "profiler/source_lines.hpp"

#include <algorithm>
#include <fstream>
#include <system_error>

#include "support/common/source_file.hpp"
#include "support/process/debug_info.hpp"
#include "support/process/side_thread.hpp"

namespace opx::profiler {
namespace {

using FileTime = std::filesystem::file_time_type;

const FileTime run_began_at = FileTime::clock::now();

/// No source that the running code was compiled from has changed since this time.
FileTime latest_build() {
  FileTime latest = FileTime::min();
  // `dl_iterate_phdr` would take a lock that a forked child inherits.
  std::ifstream mappings("/proc/thread-self/maps");
  for (std::string mapping; std::getline(mappings, mapping);) {
    const std::size_t path = mapping.find('/');
    if (path == std::string::npos || mapping.find(" r-xp ") > path) continue;
    std::error_code deleted;
    latest = std::max(latest, std::filesystem::last_write_time(mapping.substr(path), deleted));
  }
  return std::min(latest, run_began_at);
}

}  // namespace

std::string SourceLines::at(const std::string& file, int line) {
  if (line < 1) return "";
  const auto [entry, is_new] = files_.try_emplace(file);
  if (!built_at_) built_at_ = latest_build();
  if (is_new) entry->second = trimmed_lines(locate(file), *built_at_);
  const std::vector<std::string>& lines = entry->second;
  return line <= std::ssize(lines) ? lines[static_cast<std::size_t>(line) - 1] : "";
}

std::filesystem::path SourceLines::locate(const std::filesystem::path& given) {
  if (given.is_absolute()) return given;
  if (!compile_folders_) {
    compile_folders_.emplace();
    try {
      run_on_side_thread([this] { compile_folders_ = DebugInfo().compile_folders(); });
    } catch (const std::exception&) {
      // There is no thread or too little memory for libdw, and the report does without these lines.
    }
  }
  std::set<std::filesystem::path> found;
  for (const std::filesystem::path folder : *compile_folders_) {
    // -ffile-prefix-map may have made the folder relative too.
    if (!folder.is_absolute()) continue;
    std::error_code missing;
    if (auto file = std::filesystem::canonical(folder / given, missing); !missing)
      found.insert(std::move(file));
  }
  return found.size() == 1 ? *found.begin() : std::filesystem::path();
}

}  // namespace opx::profiler
