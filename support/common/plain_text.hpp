#pragma once

#include <string>
#include <string_view>

namespace opx {

/// Removes the first character of a text that isn't empty, and returns its code. A byte that isn't UTF-8 is
/// read as Latin-1, as a terminal may read it.
char32_t take_character(std::string_view& text);

/// Appends a character in UTF-8. Its code is at most 0x10FFFF.
void append_utf8(std::string& text, char32_t code);

/// Replaces each character that controls a terminal or the direction of writing with `?`, and each tab and
/// carriage return with a space. The text needn't be UTF-8.
std::string plain_text(std::string_view text);

/// Acts as `plain_text`, but keeps the newlines.
std::string plain_lines(std::string_view text);

}  // namespace opx
