#pragma once

#include <string_view>

#include "io/reading.hpp"

namespace opx::io {

/// Reads a table as a matrix on the CPU: of text or integers if those are asked for, else of `f64`.
/// opx/io.hpp has the rules.
Array read_csv(std::string_view text, Reading& reading);

}  // namespace opx::io
