#pragma once

#include <string_view>

#include "io/file_call.hpp"
#include "opx/io.hpp"

namespace opx::io {

/// Reads a table as a matrix on the CPU: of `f64`, or of text if that is asked for. docs/tables.md has the
/// rules.
Array read_csv(std::string_view text, const LoadOptions& options, const FileCall& call);

}  // namespace opx::io
