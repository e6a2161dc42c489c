#pragma once

#include <string_view>

#include "io/file_call.hpp"
#include "opx/array.hpp"

namespace opx::io {

/// Reads a table of numbers as an `f64` matrix on the CPU. docs/files.md has the rules.
Array read_csv(std::string_view text, const FileCall& call);

}  // namespace opx::io
