#pragma once

#include <memory>
#include <string>
#include <vector>

#include "profiler/caller.hpp"

namespace opx {

/// The names of some regions, the outermost first.
using RegionPath = std::shared_ptr<const std::vector<std::string>>;

/// Returns this thread's open regions, or null if there is none.
RegionPath open_regions();

/// Returns this thread's stack and open regions. That takes some microseconds.
profiler::Caller current_caller();

}  // namespace opx
