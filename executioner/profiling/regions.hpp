#pragma once

#include <memory>
#include <string>
#include <vector>

namespace opx {

/// The names of some regions, the outermost first.
using RegionPath = std::shared_ptr<const std::vector<std::string>>;

/// This thread's. Null if there is none.
RegionPath open_regions();

}  // namespace opx
