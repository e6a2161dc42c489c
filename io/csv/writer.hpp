#pragma once

#include <string>
#include <vector>

#include "io/output.hpp"

namespace opx::io {

/// x must be on the CPU. If `names` is empty, no header is written.
Output write_csv(const Array& x, char delimiter, const std::vector<std::string>& names, const FileCall& call);

}  // namespace opx::io
