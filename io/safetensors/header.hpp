#pragma once

// A .safetensors file is the length of its header in 8 bytes, the header in JSON, and the tensors' bytes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_call.hpp"
#include "io/input_file.hpp"
#include "opx/array.hpp"

namespace opx::io {

/// The safetensors library has the same limit.
inline constexpr std::uint64_t most_safetensors_header_bytes = 100'000'000;
inline constexpr std::string_view safetensors_metadata_key = "__metadata__";

struct TensorEntry {
  std::string name;
  /// The format's name for the dtype, such as "BF16". opx may not have it.
  std::string type;
  Dims shape;
  /// These offsets count from the end of the header.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

struct SafetensorsHeader {
  std::vector<TensorEntry> tensors;
  /// The keys of the metadata, but for the `"format": "pt"` that opx writes too.
  std::vector<std::string> metadata_keys;
};

/// The format has no magic string, so this looks for a possible length and the start of a JSON object.
bool looks_like_safetensors(std::string_view start);

/// Reads up to the first tensor. The names differ, and each shape is one that an array can have. The offsets
/// are as the file gives them.
SafetensorsHeader read_safetensors_header(InputFile& file, const FileCall& call);
/// Returns the bytes that go before the tensors. The names must be UTF-8.
std::string safetensors_header_bytes(const std::vector<TensorEntry>& tensors, const FileCall& call);

// These return nothing if the other side has no such dtype.
std::optional<DType> dtype_of_safetensors(std::string_view type);
std::optional<std::string_view> safetensors_type_of(DType dtype);

}  // namespace opx::io
