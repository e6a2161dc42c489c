#pragma once

// ND4J's binary stream holds a record of the shape, and then a record of the elements.

#include <string_view>

#include "io/output.hpp"
#include "io/reading.hpp"

namespace opx::io {

bool looks_like_nd4j(std::string_view start);

/// Reads one array, several back to back, or a `DataSet`.
void read_nd4j(InputFile& file, Reading& reading);

/// x may be on any device. If `codec` is empty, x is written compressed only if it is compressed now.
Output write_nd4j(const Array& x, std::string_view codec, const FileCall& call);

}  // namespace opx::io
