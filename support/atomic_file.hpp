#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace opx {

/// Writes `parts`, one after the other, so that `path` holds either its old contents or all of the new.
/// Throws `std::system_error`.
void write_file_atomically(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace opx
