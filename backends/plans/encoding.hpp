#pragma once

#include <array>
#include <cstdint>

#include "backends/backend.hpp"

namespace opx {

enum class EncodingKind : std::uint8_t { encode_bitmap, decode_bitmap, encode_entries, decode_entries };

/// Moves steps between a gradient and a message, whose layout opx/compression.hpp gives. Nothing overlaps.
struct EncodingPlan {
  static constexpr std::int64_t header_words = 4;
  /// The number of elements that one word of a bitmap encodes.
  static constexpr std::int64_t group = 16;

  EncodingKind kind = EncodingKind::encode_bitmap;
  /// `size` contiguous elements, of f32 or f64.
  View x;
  std::int64_t size = 0;
  double step = 0;
  double half_step = 0;
  /// Contiguous i32: the header, which encoding writes, and then `words` more. Entries are in range.
  View message;
  std::int64_t words = 0;
  std::array<std::int32_t, header_words> header{};
  /// For `encode_entries`, the i64 position of each entry.
  View positions;
  /// For `encode_bitmap`, an i64 to which the number of encoded elements is added.
  View count;

  [[nodiscard]] bool encodes() const {
    return kind == EncodingKind::encode_bitmap || kind == EncodingKind::encode_entries;
  }
  [[nodiscard]] bool is_bitmap() const {
    return kind == EncodingKind::encode_bitmap || kind == EncodingKind::decode_bitmap;
  }
  [[nodiscard]] std::array<const View*, 3> written() const {
    return {&x, encodes() ? &message : nullptr, &count};
  }
};

OPX_DRIVERS(EncodingPlan);

}  // namespace opx
