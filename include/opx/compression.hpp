#pragma once

// Compressed arrays take less memory until they are used. docs/compression.md says more.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "opx/array.hpp"

namespace opx {

struct CompressOptions {
  /// The step of the codec THRESHOLD.
  double threshold = 0.001;
  OPX_FIELDS(threshold)
};

/// A codec's functions get the elements as a contiguous vector on the CPU. Any thread may call them.
struct Codec {
  /// The name consists of letters, digits and `_`. Its case doesn't matter.
  std::string name;
  std::function<std::vector<std::byte>(const Array& elements, const CompressOptions& options)> compress;
  /// Sets all the elements, or throws. The payload may come from a damaged file.
  std::function<void(std::span<const std::byte> payload, const Array& elements)> decompress;
};

/// Registers a codec for the life of the process. A name that is taken is a `ConfigError`.
OPX_API void register_codec(Codec codec, Site site = Site::here());
/// Returns the codecs' names, sorted and in capitals.
[[nodiscard]] OPX_API std::vector<std::string> codecs();

/// Returns a compressed copy. The first op or read that needs its elements decompresses it for good. Under a
/// panic mode, a NaN or Inf that the codec makes or drops is a panic.
[[nodiscard]] OPX_API Array compress(const Array& x, std::string_view codec,
                                     const CompressOptions& options = {}, Site site = Site::here());
/// Returns an ordinary copy and leaves x compressed, or returns x itself if it isn't compressed.
[[nodiscard]] OPX_API Array decompress(const Array& x, Site site = Site::here());

struct Compression {
  std::string codec;
  std::int64_t bytes = 0;
};

/// Describes how x, or the array that it views, is compressed. Returns nothing once that is decompressed.
[[nodiscard]] OPX_API std::optional<Compression> compression(const Array& x);

}  // namespace opx
