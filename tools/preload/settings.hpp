#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "region.hpp"

namespace opx::preload {

/// The settings come from the environment, which `opx run` has checked.
struct Settings {
  bool disabled = false;
  NonFiniteMask watched = 0;
  bool only_new = false;
  bool logs = false;
  bool traces = false;
  std::vector<std::string> skip;
  std::string folder;
  /// The period is 0 unless OPX_REPORT_EVERY is set.
  std::chrono::nanoseconds period{};
};

const Settings& settings();

}  // namespace opx::preload
