#pragma once

#include <string_view>
#include <vector>

#include "io/file_call.hpp"
#include "opx/compression.hpp"

namespace opx::io {

/// Returns ND4J's codecs, and ZSTD.
std::vector<Codec> built_in_codecs();
/// Returns false for a codec that the program registered, since opx can't tell.
bool is_lossless(const Codec& codec);

/// Returns null for an unknown name. A codec lasts as long as the process.
const Codec* find_codec(std::string_view name);
std::string unknown_codec_problem(std::string_view name);

template <class ErrorType>
const Codec& codec_named(std::string_view name, const FileCall& call) {
  const Codec* const codec = find_codec(name);
  if (codec == nullptr) call.refuse<ErrorType>(unknown_codec_problem(name));
  return *codec;
}

/// The call that this thread is running a codec for, so that a built-in one's errors can name it.
const FileCall& codec_call();

// These run a codec with diagnostics off and outside any workspace. An exception from decompressing becomes a
// `FormatError`.

std::vector<std::byte> run_compress(const Codec& codec, const Array& elements, const CompressOptions& options,
                                    const FileCall& call);
void run_decompress(const Codec& codec, std::span<const std::byte> payload, const Array& elements,
                    const FileCall& call);

}  // namespace opx::io
