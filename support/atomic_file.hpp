#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace opx {

/// What may fail without spoiling a file. To outlast the machine, it has to wait for the disk.
enum class Outlasts : bool { process, machine };

/// Writes `parts`, one after the other, so that `path` holds either its old contents or all of the new.
/// Throws `std::system_error`.
void write_file_atomically(const std::filesystem::path& path, const std::vector<std::string_view>& parts,
                           Outlasts outlasts = Outlasts::process);

}  // namespace opx
