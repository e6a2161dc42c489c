#pragma once

#include <string_view>

#include "io/csv/table.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// Reads a table whose header the options identify, either by its column names or as the first row.
CsvTable read_named_columns(std::string_view text, Reading& reading);

}  // namespace opx::io
