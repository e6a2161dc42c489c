#pragma once

#include <string_view>
#include <vector>

#include "array/refusal.hpp"
#include "io/file_call.hpp"
#include "opx/compression.hpp"

namespace opx::io {

/// ND4J's, and zstd.
std::vector<Codec> built_in_codecs();

/// Null if there is none. It lasts as long as the process.
const Codec* find_codec(std::string_view name);
std::string unknown_codec_problem(std::string_view name);

template <class ErrorType>
const Codec& codec_named(std::string_view name, const FileCall& call) {
  const Codec* const codec = find_codec(name);
  if (codec == nullptr) refuse<ErrorType>(call.asked, call.site, unknown_codec_problem(name));
  return *codec;
}

/// The call that this thread is running a codec for, so that a built-in one's errors can name it.
const FileCall& codec_call();

// These run a codec under no mode and in no workspace. Whatever decompressing throws becomes a `FormatError`.

std::vector<std::byte> run_compress(const Codec& codec, const Array& elements, const CompressOptions& options,
                                    const FileCall& call);
void run_decompress(const Codec& codec, std::span<const std::byte> payload, const Array& elements,
                    const FileCall& call);

}  // namespace opx::io
