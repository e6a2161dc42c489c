#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace opx {

/// The kind of crash that a write must survive. To survive the machine's, it has to wait for the disk.
enum class Outlasts : bool { process, machine };

/// Writes `parts`, one after the other, so that `path` holds either its old contents or all of the new.
/// It writes through links, and keeps the old file's permissions. Throws `std::system_error`.
void write_file_atomically(const std::filesystem::path& path, const std::vector<std::string_view>& parts,
                           Outlasts outlasts = Outlasts::process);

}  // namespace opx
