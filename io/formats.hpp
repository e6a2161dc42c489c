#pragma once

// What a file's name says of its format.

#include <filesystem>
#include <optional>
#include <string>

#include "io/codecs/packing.hpp"
#include "opx/io.hpp"

namespace opx::io {

struct FileName {
  explicit FileName(const std::filesystem::path& path);

  /// From a last extension of .gz or .zst.
  std::optional<Packer> packer;
  /// The one before that, in lower case.
  std::string extension;
  std::optional<FileFormat> format;
};

}  // namespace opx::io
