#pragma once

#include <optional>

#include "executioner/profiling/observer.hpp"
#include "profiler/totals.hpp"

namespace opx {

/// Everything about a call except its arrays, whose layouts are in the profiler's sample.
struct ReplayableCall {
  explicit ReplayableCall(const Observation& observation);

  /// This is null if the call can't be made again.
  const Op* op = nullptr;
  /// The reason why `op` is null.
  const char* obstacle = "";
  Attributes options;
  /// The op takes as an array what it was given as a number.
  bool lacks_operand = false;
  bool has_out = false;
  /// The position among the sample's arrays of the input that is also `out`.
  std::optional<std::size_t> in_place;
  /// Another input is a view of that one, and so would change with it.
  bool reads_out_twice = false;
  AxisMask tad_axes = 0;
  /// The price is set once it has been measured. One report at a time uses it.
  mutable std::optional<profiler::Price> price;
};

}  // namespace opx
