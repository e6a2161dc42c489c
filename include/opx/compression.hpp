#pragma once

// Arrays that take less memory until they are used. docs/compression.md says more.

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
};

/// Its functions get the elements as a contiguous vector on the CPU. Any thread may call them.
struct Codec {
  /// Letters, digits and `_`. Their case doesn't matter.
  std::string name;
  std::function<std::vector<std::byte>(const Array& elements, const CompressOptions& options)> compress;
  /// Sets all the elements, or throws. The payload may come from a damaged file.
  std::function<void(std::span<const std::byte> payload, const Array& elements)> decompress;
};

/// For as long as the process lasts. A name that is taken is a `ConfigError`.
OPX_API void register_codec(Codec codec, Site site = Site::here());
/// Their names, in capitals and in order.
[[nodiscard]] OPX_API std::vector<std::string> codecs();

/// A compressed copy. The first op or read that needs its elements decompresses it for good.
[[nodiscard]] OPX_API Array compress(const Array& x, std::string_view codec,
                                     const CompressOptions& options = {}, Site site = Site::here());
/// An ordinary copy, which leaves x compressed; or x itself, if it isn't.
[[nodiscard]] OPX_API Array decompress(const Array& x, Site site = Site::here());

struct Compression {
  std::string codec;
  std::int64_t bytes = 0;
};

/// Of x, or of the array that it is a view of. Nothing once that has been decompressed.
[[nodiscard]] OPX_API std::optional<Compression> compression(const Array& x);

}  // namespace opx
