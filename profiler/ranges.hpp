// The mode `ranges` keeps these totals for each site, and for each of its callers.

#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "opx/dtype.hpp"

namespace opx::profiler {

/// The magnitudes of one result's finite values other than 0. Both are 0 if it has none.
struct Range {
  double least = 0;
  double greatest = 0;

  void widen(const Range& other) {
    if (least == 0 || (other.least != 0 && other.least < least)) least = other.least;
    greatest = std::max(greatest, other.greatest);
  }
};

/// How many finite values other than 0 there are, and how many of them a 16-bit float would round to 0.
struct VanishingCounts {
  std::int64_t elements = 0;
  std::int64_t in_f16 = 0;
  std::int64_t in_bf16 = 0;

  VanishingCounts& operator+=(const VanishingCounts& other) {
    elements += other.elements;
    in_f16 += other.in_f16;
    in_bf16 += other.in_bf16;
    return *this;
  }
};

/// What one result holds.
struct RangeReading {
  DType dtype = DType::f32;
  Range range{};
  VanishingCounts vanishing{};
  bool all_finite = true;
};

struct RangeTotals {
  void add(const RangeReading& reading);
  /// Lays the two histories side by side, call for call.
  void merge(RangeTotals other);

  std::string function;
  DType dtype = DType::f32;
  std::int64_t calls = 0;
  std::int64_t first_not_finite = 0;
  std::int64_t calls_per_step = 1;
  std::vector<Range> history;
  VanishingCounts vanishing;
};

}  // namespace opx::profiler
