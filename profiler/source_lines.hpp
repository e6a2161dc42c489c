#pragma once

#include <map>
#include <string>
#include <vector>

namespace opx::profiler {

/// The host's source files, as they are now.
class SourceLines {
 public:
  /// With no indent, and cut short if it is long. Empty if it can't be read.
  std::string at(const std::string& file, int line);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace opx::profiler
