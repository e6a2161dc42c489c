#pragma once

#include <array>
#include <optional>
#include <string>

#include "executioner/profiling/observer.hpp"
#include "profiler/totals.hpp"

namespace opx {

/// All of a call but its arrays, whose layouts are in the profiler's sample.
struct Recipe {
  explicit Recipe(const Observation& observation);

  /// Null if the call can't be made again.
  const Op* op = nullptr;
  /// Then, why not.
  const char* obstacle = "";
  Attributes options;
  /// The op takes as an array what it was given as a number.
  bool lacks_operand = false;
  bool has_out = false;
  /// The place among the sample's arrays of the input that `out` is.
  std::optional<std::size_t> in_place;
  /// Another input is a view of that one, and so would change with it.
  bool reads_out_twice = false;
  AxisMask tad_axes = 0;
  /// Once it has been measured. One report at a time uses it.
  mutable std::optional<profiler::Price> price;
};

}  // namespace opx
