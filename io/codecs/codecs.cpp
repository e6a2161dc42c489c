// opx/compression.hpp describes the payload of each built-in codec.

#include "io/codecs/codecs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "array/elements/dtypes.hpp"
#include "io/codecs/packing.hpp"
#include "io/nd4j/record.hpp"
#include "ops/array/copies.hpp"
#include "opx/gradient.hpp"

namespace opx::io {
namespace {

using Bytes = std::vector<std::byte>;
using BytesView = std::span<const std::byte>;

Bytes copy_of(std::string_view bytes) {
  const BytesView view = std::as_bytes(std::span(bytes));
  return {view.begin(), view.end()};
}

[[noreturn]] void refuse_payload(const Array& elements) {
  codec_call().refuse(
      fmt::format("the compressed data isn't that of {} element(s) of {}. Copy or save it again.",
                  elements.size(), to_string(elements.dtype())));
}

/// Fills `elements`, and refuses a file that has bytes left over.
void read_exactly(InputFile& file, const Array& elements, std::endian order) {
  read_into(file, elements, order, codec_call());
  if (!file.peek(1).empty()) refuse_payload(elements);
}

Array stored_as(DType dtype, std::int64_t count, BytesView payload) {
  InputFile file = InputFile::of_bytes(as_text(payload));
  Array stored = read_elements(file, dtype, {count}, std::endian::little, codec_call());
  if (!file.peek(1).empty()) refuse_payload(stored);
  return stored;
}

Array only_floats(const Array& elements) {
  if (!dtypes::floats.has(elements.dtype()))
    codec_call().refuse<DTypeError>("this codec takes only floats. Use ZSTD, or convert x.");
  return elements;
}

Array converted(const Array& elements, DType dtype) {
  return only_floats(elements).astype(dtype, codec_call().site);
}

Codec noop_codec() {
  return {"NOOP", [](const Array& elements, const CompressOptions&) { return copy_of(bytes_of(elements)); },
          [](BytesView payload, const Array& elements) {
            InputFile file = InputFile::of_bytes(as_text(payload));
            read_exactly(file, elements, std::endian::little);
          }};
}

/// gzip's stream holds a whole record, as in ND4J, and zstd's only the elements.
Codec packing_codec(const char* name, Packer packer) {
  const bool has_record = packer == Packer::gzip;
  const auto compress = [=](const Array& elements, const CompressOptions&) {
    Output contents;
    has_record ? add_record(contents, elements, codec_call()) : contents.add(elements);
    return copy_of(pack(packer, contents));
  };
  const auto decompress = [=](BytesView payload, const Array& elements) {
    InputFile packed = InputFile::of_bytes(as_text(payload));
    // No more is unpacked than the elements take.
    InputFile file = unpack(packer, packed, codec_call(), [](std::size_t, std::size_t) {});
    if (!has_record) return read_exactly(file, elements, std::endian::little);
    const RecordHead head = RecordReader(file, codec_call()).head();
    if (head.dtype != elements.dtype() || head.count != elements.size()) refuse_payload(elements);
    read_exactly(file, elements, std::endian::big);
  };
  return {name, compress, decompress};
}

Codec narrowing_codec(const char* name, DType narrow) {
  return {name,
          [=](const Array& elements, const CompressOptions&) {
            return copy_of(bytes_of(converted(elements, narrow)));
          },
          [=](BytesView payload, const Array& elements) {
            copy_converting(stored_as(narrow, elements.size(), payload), elements, codec_call().site);
          }};
}

// FLOAT8 has a sign bit, 3 bits of exponent and 4 bits of fraction.
constexpr unsigned float8_sign = 0x80;
constexpr unsigned float8_infinity = 0x70;
constexpr unsigned float8_nan = 0x7F;

std::byte to_float8(double value) {
  if (std::isnan(value)) return std::byte{float8_nan};
  const double magnitude = std::min(std::abs(value), 16.0);
  // Subnormals lie as far apart as the numbers from 1/4 to 1/2. A fraction that rounds up to 2 carries.
  const int exponent = std::ilogb(std::max(magnitude, 0.25));
  const auto code =
      static_cast<unsigned>(16 * (exponent + 2) + std::lrint(std::ldexp(magnitude, 4 - exponent)));
  return static_cast<std::byte>(code | (std::signbit(value) ? float8_sign : 0));
}

float from_float8(std::uint8_t byte) {
  const unsigned code = byte & ~float8_sign;
  if (code > float8_infinity) return std::numeric_limits<float>::quiet_NaN();
  const int exponent = std::max(static_cast<int>(code / 16), 1) - 3;
  const float magnitude =
      code == float8_infinity
          ? INFINITY
          : std::ldexp(static_cast<float>(code < 16 ? code : 16 + code % 16), exponent - 4);
  return code == byte ? magnitude : -magnitude;
}

Codec float8_codec() {
  const auto compress = [](const Array& elements, const CompressOptions&) {
    const Array floats = converted(elements, DType::f64);
    Bytes payload(static_cast<std::size_t>(floats.size()));
    std::ranges::transform(std::span(floats.data<const double>(), payload.size()), payload.begin(),
                           to_float8);
    return payload;
  };
  const auto decompress = [](BytesView payload, const Array& elements) {
    const Array codes = stored_as(DType::u8, elements.size(), payload);
    const Array floats = host_array(DType::f32, elements.shape(), codec_call());
    std::ranges::transform(std::span(codes.data<const std::uint8_t>(), payload.size()), floats.data<float>(),
                           from_float8);
    copy_converting(floats, elements, codec_call().site);
  };
  return {"FLOAT8", compress, decompress};
}

Codec threshold_codec() {
  const auto compress = [](const Array& elements, const CompressOptions& options) {
    const Site& site = codec_call().site;
    const Array residual = only_floats(elements).copy(Order::c, site);
    EncodedGradient encoded = encode_threshold(residual, options.threshold, {}, site);
    // `encode_threshold` skips an element that is the only one to qualify; `encode_gradient` keeps it.
    if (encoded.count == 0) encoded = encode_gradient(residual, options.threshold, site);
    return copy_of(bytes_of(encoded.message));
  };
  const auto decompress = [](BytesView payload, const Array& elements) {
    const Site& site = codec_call().site;
    elements.assign(0, site);
    decode_gradient(stored_as(DType::i32, std::ssize(payload) / 4, payload), elements, site);
  };
  return {"THRESHOLD", compress, decompress};
}

}  // namespace

std::vector<Codec> built_in_codecs() {
  return {noop_codec(),
          packing_codec("GZIP", Packer::gzip),
          packing_codec("ZSTD", Packer::zstd),
          narrowing_codec("FLOAT16", DType::f16),
          narrowing_codec("INT8", DType::i8),
          narrowing_codec("UINT8", DType::u8),
          narrowing_codec("INT16", DType::i16),
          float8_codec(),
          threshold_codec()};
}

bool is_lossless(const Codec& codec) {
  return codec.name == "NOOP" || codec.name == "GZIP" || codec.name == "ZSTD";
}

}  // namespace opx::io
