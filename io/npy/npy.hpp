#pragma once

#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "io/output.hpp"
#include "opx/array.hpp"

namespace opx::io {

/// Gives an array on the CPU. The file starts with `npy_magic`.
Array read_npy(InputFile& file, const FileCall& call);

/// x is the CPU's.
Output write_npy(const Array& x, const FileCall& call);

}  // namespace opx::io
