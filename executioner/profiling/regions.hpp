#pragma once

#include <memory>
#include <string>
#include <vector>

namespace opx {

/// The names of some regions, the outermost first.
using RegionPath = std::shared_ptr<const std::vector<std::string>>;

/// Returns this thread's open regions, or null if there is none.
RegionPath open_regions();

}  // namespace opx
