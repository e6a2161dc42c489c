#pragma once

#include <string>
#include <string_view>

namespace opx {

/// Fills in `%p`, `%r` and `%%`.
std::string expand_report_pattern(std::string_view pattern);

/// Writes the reports that the environment asks for, if any. A file that fails goes to stderr instead.
void write_reports();

}  // namespace opx
