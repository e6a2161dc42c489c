#pragma once

#include <vector>

#include "io/output.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// Reads the tensors that are wanted, and passes over the others.
void read_safetensors(InputFile& file, Reading& reading);

/// The arrays may be on any device. They must have different names, in UTF-8.
Output write_safetensors(const std::vector<NamedArray>& arrays, const FileCall& call);

}  // namespace opx::io
