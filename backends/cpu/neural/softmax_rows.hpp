#pragma once

#include <cstdint>

#include "backends/backend.hpp"

namespace opx::cpu {

/// Up to this length, one thread takes a whole row. Longer ones are better shared among threads.
inline constexpr std::int64_t longest_softmax_row = std::int64_t{1} << 20U;

/// A softmax of contiguous rows of floats. z may be exactly x, and overlaps nothing otherwise.
struct SoftmaxRows {
  View x;
  View z;
  /// The axis along a row, whose strides are 1.
  Axis along{};
  /// The loop from row to row. Its index is that of a row's first element in z.
  Loop rows;
  bool takes_logarithm = false;
};

/// The operands of a finding are the element of x and its row's greatest value.
Findings run_softmax(const SoftmaxRows& softmax, const RunOptions& options);

}  // namespace opx::cpu
