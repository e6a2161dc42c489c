#pragma once

/// @file
/// Compressed arrays, which take less memory until they are used, and the codecs that compress them.
/// docs/guides/memory.md has examples.
///
/// A codec turns the elements into a payload of bytes. Files hold these payloads, so their layouts are stored
/// formats. Numbers in them are little-endian, except inside ND4J's data record.
///
/// | codec | dtypes | payload |
/// |---|---|---|
/// | `NOOP` | all numbers | The elements. |
/// | `ZSTD` | all numbers | A zstd frame of the elements. ND4J can't read it. |
/// | `GZIP` | all but complex | A gzip stream of ND4J's data record. |
/// | `FLOAT16` | floats | Each value as an `f16`. |
/// | `INT8`, `UINT8`, `INT16` | floats | Each value truncated and clamped, with no scale. |
/// | `FLOAT8` | floats | ND4J's byte: a sign, 3 bits of exponent and 4 of fraction. |
/// | `THRESHOLD` | floats | A gradient message, whose step t is the option `threshold`. |
///
/// The first three lose nothing. `FLOAT16`, `FLOAT8` and the integer codecs round or truncate each value
/// once. The greatest `FLOAT8` is 15.5, and what rounds above that becomes Inf. `THRESHOLD` restores t or -t
/// where the magnitude reached t, and 0 elsewhere.
///
/// A gradient message, which the encoders of `gradient.hpp` also make, is a vector of `i32` that is word for
/// word ND4J's. For n elements and a step of t, it is:
///
/// | word | threshold message | bitmap message |
/// |---|---|---|
/// | 0 | the number of entries | n |
/// | 1 | n | n |
/// | 2 | the bits of t, as an `f32` | the same |
/// | 3 | 0 | 1 |
///
/// The rest of a threshold message is an entry for each encoded element i, in rising order of i: `i + 1`,
/// with the step's sign. The rest of a bitmap message is `n / 16 + 1` words, each for 16 elements. Element i
/// sets bit `i % 16` for a whole step, and the bit 16 places above that for a negative one. Positions count
/// in row-major order, and n is below 2^31. `decode_gradient` reads the kind of message from word 3, and
/// checks the whole message before it writes.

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

/// The options of `compress`.
struct CompressOptions {
  /// The step t of the codec `THRESHOLD`.
  double threshold = 0.001;
  OPX_FIELDS(threshold)
};

/// A codec of your own, for `register_codec`. Its functions get the elements as a contiguous vector on the
/// CPU, and any thread may call them. This one stores `bf16`:
///
/// ```cpp
/// opx::register_codec({
///     .name = "BF16",
///     .compress = [](const opx::Array& elements, const opx::CompressOptions&) {
///       return opx::to_bytes(elements.astype(opx::DType::bf16), {.format = opx::FileFormat::raw});
///     },
///     .decompress = [](std::span<const std::byte> payload, const opx::Array& elements) {
///       opx::Array stored =
///           opx::from_bytes(payload, {.dtype = opx::DType::bf16, .format = opx::FileFormat::raw});
///       elements.assign(stored.to(opx::Device::cpu()).astype(elements.dtype()));
///     }});
/// ```
struct Codec {
  /// The name consists of letters, digits and `_`. Its case doesn't matter.
  std::string name;
  /// Returns the payload for the elements.
  std::function<std::vector<std::byte>(const Array& elements, const CompressOptions& options)> compress;
  /// Sets all the elements from a payload, or throws. The payload may come from a damaged file.
  std::function<void(std::span<const std::byte> payload, const Array& elements)> decompress;
};

/// Registers a codec for the life of the process. A name that is taken is a `ConfigError`. A file that was
/// saved with the codec loads only in a program that has registered it.
OPX_API void register_codec(Codec codec, Site site = Site::here());
/// Returns the codecs' names, sorted and in capitals.
[[nodiscard]] OPX_API std::vector<std::string> codecs();

/// Returns a compressed copy of x, and leaves x unchanged. The copy has x's shape and dtype, and can be
/// viewed. As in ND4J, the first op or read that needs its elements decompresses it for good. The profile has
/// a row "decompress" at that line.
///
/// `save` writes a compressed array to a .bin file as it is. Saving it in another format is a read, and
/// `load` decompresses.
///
/// Codecs run on the CPU. A GPU's array that an op or a read has decompressed stays in host memory, and is
/// copied for each op, as a wrapped array is. `decompress` returns one that is in the GPU's memory.
///
/// Under a panic mode, unless the codec is `NOOP`, `ZSTD` or `GZIP`, the op decompresses its result and
/// compares. It panics for an Inf that the codec makes, as `FLOAT16` does of 70000. It also panics for a NaN
/// or Inf that the codec turns into a number, as `INT8` does. A `save` with a codec makes the same check
/// before it writes.
[[nodiscard]] OPX_API Array compress(const Array& x, std::string_view codec,
                                     const CompressOptions& options = {}, Site site = Site::here());
/// Returns an ordinary copy, and leaves x compressed. If x isn't compressed, it returns x itself.
[[nodiscard]] OPX_API Array decompress(const Array& x, Site site = Site::here());

/// How an array is compressed.
struct Compression {
  /// The codec's name.
  std::string codec;
  /// The size of the payload.
  std::int64_t bytes = 0;
};

/// Describes how x, or the array that it views, is compressed. Returns nothing once that is decompressed.
[[nodiscard]] OPX_API std::optional<Compression> compression(const Array& x);

}  // namespace opx
