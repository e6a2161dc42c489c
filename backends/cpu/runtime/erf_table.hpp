#pragma once

#include <array>
#include <cstddef>

namespace opx::cpu {

/// The values and slopes of erf at the multiples of `step`, up to where it rounds to 1. Each is stored as its
/// difference from that of min(x, 1), which is small, and so loses less to rounding.
struct ErfTable {
  static constexpr std::size_t points_per_unit = 128;
  static constexpr std::size_t end = 6;

  /// Steps from point to point by Taylor's series of the slope, which is 2 / sqrt(pi) * exp(-x^2).
  constexpr ErfTable() {
    constexpr long double step = 1.0L / points_per_unit;
    long double value = 0;
    long double slope = 1.128379167095512573896158903121545172L;
    for (std::size_t point = 0; point <= end * points_per_unit; ++point) {
      const long double x = static_cast<long double>(point) * step;
      entries[2 * point] = static_cast<double>(value - (x < 1 ? x : 1));
      entries[2 * point + 1] = static_cast<double>(slope - (x < 1 ? 1 : 0));
      long double earlier = 0;
      long double term = slope;
      long double rise = 0;
      long double change = 0;
      for (int order = 1; order <= 10; ++order) {
        rise += term * step / order;
        const long double next = -2 * step * (x * term + step * earlier) / order;
        earlier = term;
        term = next;
        change += term;
      }
      value += rise;
      slope += change;
    }
  }

  /// Each value is followed by its slope.
  std::array<double, 2 * (end * points_per_unit + 1)> entries{};
};

inline constexpr ErfTable erf_table;

}  // namespace opx::cpu
