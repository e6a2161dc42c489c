#pragma once

#include <string>

namespace opx::preload {

/// Returns a line for each BLAS that is loaded and to which no wrapped call went, as protocol.hpp describes.
std::string uncalled_libraries();

}  // namespace opx::preload
