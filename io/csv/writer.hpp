#pragma once

#include <string>
#include <vector>

#include "io/output.hpp"

namespace opx::io {

/// x is the CPU's. With no names, there is no header.
Output write_csv(const Array& x, char delimiter, const std::vector<std::string>& names, const FileCall& call);

}  // namespace opx::io
