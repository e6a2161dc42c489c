#pragma once

#include <filesystem>

#include "opx/array.hpp"

namespace opx {

/// Reads a .npy file, or a table of numbers as an `f64` matrix. A file that it can't read is a `FormatError`.
OPX_API Array load(const std::filesystem::path& path, Site site = Site::here());

/// Writes a .npy file. The old file stays whole until the new one is.
OPX_API void save(const std::filesystem::path& path, const Array& x, Site site = Site::here());

}  // namespace opx
