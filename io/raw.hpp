#pragma once

// The elements alone. Text is ND4J's buffer: n + 1 offsets of 64 bits, and then all the strings.

#include "io/output.hpp"

namespace opx::io {

/// Gives a vector.
Array read_raw(InputFile& file, DType dtype, const FileCall& call);
Output write_raw(const Array& x, const FileCall& call);

}  // namespace opx::io
