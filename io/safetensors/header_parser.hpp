#pragma once

#include <string_view>

#include "io/safetensors/header.hpp"

namespace opx::io {

/// Reads the JSON of a header, as `read_safetensors_header` describes.
SafetensorsHeader parse_safetensors_header(std::string_view text, const FileCall& call);

}  // namespace opx::io
