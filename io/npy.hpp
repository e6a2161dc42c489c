#pragma once

#include <filesystem>

#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "opx/array.hpp"

namespace opx::io {

/// Gives an array on the CPU. The file starts with `npy_magic`.
Array read_npy(InputFile& file, const FileCall& call);

/// Throws `std::system_error` if the file can't be written.
void write_npy(const std::filesystem::path& path, const Array& x, const FileCall& call);

}  // namespace opx::io
