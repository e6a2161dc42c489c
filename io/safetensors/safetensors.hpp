#pragma once

// A load is a little slower than that of a .npy file. The data starts at a multiple of 8 bytes rather than of
// 64, which slows the operating system's copy by up to 5%, and each tensor needs a read of its own.

#include <vector>

#include "io/output.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// Reads the tensors that are wanted, and passes over the others.
void read_safetensors(InputFile& file, Reading& reading);

/// The arrays may be on any device. They must have different names, in UTF-8.
Output write_safetensors(const std::vector<NamedArray>& arrays, const FileCall& call);

}  // namespace opx::io
