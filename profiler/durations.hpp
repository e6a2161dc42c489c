#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace opx::profiler {

/// How long the calls of an op took, in four bins to each doubling of the ticks.
struct Durations {
  static constexpr std::size_t bin_count = 4 * 48;

  static std::size_t bin_of(std::int64_t ticks) {
    const auto bits = static_cast<std::uint64_t>(std::max<std::int64_t>(ticks, 4));
    const auto shift = static_cast<std::size_t>(std::bit_width(bits)) - 3;
    return std::min<std::size_t>(4 * shift + (bits >> shift) - 4, bin_count - 1);
  }
  static double middle_of(std::size_t bin) {
    return std::ldexp(4.5 + static_cast<double>(bin % 4), static_cast<int>(bin / 4));
  }

  std::int64_t least = INT64_MAX;
  std::int64_t most = 0;
  /// The part of all the calls' time that went to page faults.
  std::int64_t fault_ticks = 0;
  std::array<std::int64_t, bin_count> bins{};
};

}  // namespace opx::profiler
