#pragma once

#include <filesystem>

#include "opx/profiler.hpp"

namespace opx::command {

/// Its errors name the file.
profiler::Report read_report(const std::filesystem::path& file);

/// Throws unless `Report::save` can be expected to work.
void check_output(const std::filesystem::path& file);

}  // namespace opx::command
