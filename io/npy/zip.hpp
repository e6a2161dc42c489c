#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/output.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// Reads the members that are arrays: those of a .npz, or of a DL4J model.
void read_zip(InputFile& file, Reading& reading);

/// The members must have different names.
Output write_zip(const std::vector<std::pair<std::string, Output>>& members, bool deflates,
                 const FileCall& call);

}  // namespace opx::io
