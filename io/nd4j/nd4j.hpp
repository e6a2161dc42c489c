#pragma once

// ND4J's binary stream: a record of the shape, and then one of the elements.

#include <string_view>

#include "io/output.hpp"
#include "io/reading.hpp"

namespace opx::io {

bool looks_like_nd4j(std::string_view start);

/// One array, several back to back, or a `DataSet`.
void read_nd4j(InputFile& file, Reading& reading);

/// x is on any device. If `codec` is empty, it is written compressed only if it is so now.
Output write_nd4j(const Array& x, std::string_view codec, const FileCall& call);

}  // namespace opx::io
