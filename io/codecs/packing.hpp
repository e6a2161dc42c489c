#pragma once

#include <cstdint>
#include <string>

#include "io/input_file.hpp"
#include "io/output.hpp"

namespace opx::io {

enum class Packer : std::uint8_t { gzip, zstd };

std::string pack(Packer packer, const Output& contents);

/// A callback that gets the number of bytes that each step has read and produced. It may throw.
using Meter = std::function<void(std::size_t packed, std::size_t unpacked)>;

/// Returns a stream that decompresses the rest of `packed`. Both `packed` and `call` must outlive it.
InputFile unpack(Packer packer, InputFile& packed, const FileCall& call, Meter meter);

}  // namespace opx::io
