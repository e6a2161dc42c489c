// UTF-8 text, measured in a terminal's columns.

#pragma once

#include <string>
#include <string_view>

namespace opx::profiler::views {

/// With a ? for each character that steers a terminal or turns the direction of the text, and a space for
/// the tabs and carriage returns of source lines.
std::string printable(std::string_view text);

std::size_t width_of(std::string_view text);

/// These put ... for what doesn't fit.
std::string keep_start(std::string_view text, std::size_t width);
std::string keep_end(std::string_view text, std::size_t width);

/// Lines of at most `width`. The first starts with `lead`, which must be well short of that, and the rest
/// hang under its end. A `piece of code` stays on one line if any line could hold it.
std::string wrapped(std::string_view lead, std::string_view text, std::size_t width);

}  // namespace opx::profiler::views
