#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace opx::io {

/// Returns the bytes of a file from an offset on: as many as asked for, or all that are left.
using ReadAt = std::function<std::string(std::uint64_t offset, std::uint64_t count)>;

/// Whether one zip archive reaches from the file's first byte to its last, but for padding with zeros. libzip
/// opens one of several archives that lie end to end, and has no call that tells of the others.
bool is_one_whole_zip(const ReadAt& read_at, std::uint64_t file_size);

}  // namespace opx::io
