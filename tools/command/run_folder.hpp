#pragma once

#include <filesystem>
#include <optional>

#include "child.hpp"
#include "opx/config.hpp"
#include "opx/profiler.hpp"
#include "source_sites.hpp"

namespace opx::command {

/// The temporary folder in which each process of a run leaves its reports.
class RunFolder {
 public:
  /// Its path has no character that LD_PRELOAD or OPX_REPORT would take apart.
  explicit RunFolder(Mode mode);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Merges the reports so far. If there are none, it returns an empty one whose note says why.
  [[nodiscard]] profiler::Report report(std::optional<Ending> ending) const;

 private:
  std::filesystem::path path_;
  bool disabled_;
  /// Reading debug information is slow, and periodic reports ask for the same again.
  mutable SourceSites source_sites_;
};

}  // namespace opx::command
