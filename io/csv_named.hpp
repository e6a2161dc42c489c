#pragma once

#include <string_view>

#include "io/file_call.hpp"
#include "opx/io.hpp"

namespace opx::io {

/// `read_csv`, where the options say which row is the header: by the columns that it names, or as the first.
Array read_named_columns(std::string_view text, const LoadOptions& options, const FileCall& call);

}  // namespace opx::io
