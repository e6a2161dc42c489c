#pragma once

// A raw file holds only the elements. Text is stored as in ND4J: n + 1 64-bit offsets, then the strings.

#include "io/output.hpp"

namespace opx::io {

/// Returns a vector, since the file has no shape.
Array read_raw(InputFile& file, DType dtype, const FileCall& call);
Output write_raw(const Array& x, const FileCall& call);

}  // namespace opx::io
