#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/codecs/packing.hpp"
#include "opx/io.hpp"

namespace opx::io {

struct FileName {
  explicit FileName(const std::filesystem::path& path);

  /// The compression that a last extension of .gz or .zst implies.
  std::optional<Packer> packer;
  /// The last extension other than that of the compression, in lower case.
  std::string extension;
  std::optional<FileFormat> format;
};

}  // namespace opx::io
