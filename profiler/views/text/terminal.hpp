// These functions measure UTF-8 text in a terminal's columns.

#pragma once

#include <string>
#include <string_view>

namespace opx::profiler::views {

std::size_t width_of(std::string_view text);

/// These put ... for what doesn't fit.
std::string keep_start(std::string_view text, std::size_t width);
std::string keep_end(std::string_view text, std::size_t width);

/// Wraps text to `width`. The first line starts with `lead`, which must be well short of that, and the rest
/// are indented to match. A `piece of code` stays on one line if any line could hold it.
std::string wrapped(std::string_view lead, std::string_view text, std::size_t width);

}  // namespace opx::profiler::views
