#pragma once

// gzip and zstd streams.

#include <cstdint>
#include <string>

#include "io/input_file.hpp"
#include "io/output.hpp"

namespace opx::io {

enum class Packer : std::uint8_t { gzip, zstd };

std::string pack(Packer packer, const Output& contents);

/// Is told how many bytes each step has read and made, and may throw.
using Meter = std::function<void(std::size_t packed, std::size_t unpacked)>;

/// What the rest of `packed` stands for. That and `call` must outlive it.
InputFile unpack(Packer packer, InputFile& packed, const FileCall& call, Meter meter);

}  // namespace opx::io
