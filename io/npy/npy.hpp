#pragma once

#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "io/output.hpp"
#include "io/reading.hpp"
#include "opx/array.hpp"

namespace opx::io {

/// Returns the next array, on the CPU. The file must start with `npy_magic`.
Array read_npy(InputFile& file, const FileCall& call);
/// Reads all of a file, which may hold several arrays back to back.
void read_npy_stream(InputFile& file, Reading& reading);

/// x must be on the CPU.
Output write_npy(const Array& x, const FileCall& call);

}  // namespace opx::io
