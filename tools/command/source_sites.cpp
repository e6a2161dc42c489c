#include "source_sites.hpp"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "support/common/source_file.hpp"

namespace opx::command {

const std::optional<SourceLine>& SourceSites::place_of(const std::string& module_and_offset) {
  const auto [entry, is_new] = places_.try_emplace(module_and_offset);
  const std::size_t plus = module_and_offset.rfind("+0x");
  if (!is_new || plus == std::string::npos) return entry->second;
  const std::string module = module_and_offset.substr(0, plus);
  const Binary& binary = binaries_.try_emplace(module, module).first->second;
  entry->second = binary.place_at(std::strtoull(module_and_offset.c_str() + plus, nullptr, 16));
  if (entry->second && !lines_.contains(entry->second->file)) {
    std::error_code missing;
    const auto built_at = std::min(std::filesystem::last_write_time(module, missing), started_at_);
    lines_[entry->second->file] = trimmed_lines(entry->second->file, built_at);
  }
  return entry->second;
}

void SourceSites::complete_row(nlohmann::json& row, bool quotes) {
  if (!row.contains("file") || row.contains("source")) return;
  if (row.value("line", 0) == 0) {
    const std::optional<SourceLine>& place = place_of(row["file"]);
    if (!place) return;
    row["file"] = place->file;
    row["line"] = place->line;
    if (quotes && !place->function.empty()) row["function"] = place->function;
  }
  const std::string file = row["file"];
  // libopx has quoted its own sites, unless their files had changed.
  if (file.starts_with('/') && file.ends_with(".py") && !lines_.contains(file))
    lines_[file] = trimmed_lines(file, started_at_);
  const auto lines = lines_.find(file);
  const auto line = row["line"].get<std::size_t>();
  if (quotes && lines != lines_.end() && line - 1 < lines->second.size())
    row["source"] = lines->second[line - 1];
}

void SourceSites::complete(nlohmann::json& report) {
  for (const std::string list : {"sites", "panics", "events"}) {
    if (!report.contains(list)) continue;
    for (nlohmann::json& row : report[list]) complete_row(row, list != "events");
  }
}

}  // namespace opx::command
