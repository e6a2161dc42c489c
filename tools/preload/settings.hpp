#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "region.hpp"

namespace opx::preload {

/// From the environment, which `opx run` has checked.
struct Settings {
  bool disabled = false;
  Flaws watched = 0;
  bool only_new = false;
  bool logs = false;
  bool traces = false;
  std::vector<std::string> skip;
  std::string folder;
  /// 0 unless OPX_REPORT_EVERY is set.
  std::chrono::nanoseconds period{};
};

const Settings& settings();

}  // namespace opx::preload
