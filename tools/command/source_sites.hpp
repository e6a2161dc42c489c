#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "binary.hpp"

namespace opx::command {

/// Ties the preload's sites to the program's source. The preload can't, since it may load no other library.
class SourceSites {
 public:
  /// Turns each module and offset into a file and a line, where there is debug information, and quotes the
  /// line.
  void complete(nlohmann::json& report);

 private:
  const std::optional<SourceLine>& place_of(const std::string& module_and_offset);
  void complete_row(nlohmann::json& row, bool quotes);

  std::filesystem::file_time_type started_at_ = std::filesystem::file_time_type::clock::now();
  std::map<std::string, Binary> binaries_;
  std::map<std::string, std::optional<SourceLine>> places_;
  std::map<std::string, std::vector<std::string>> lines_;
};

}  // namespace opx::command
