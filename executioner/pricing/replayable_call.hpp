#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "executioner/profiling/observer.hpp"
#include "profiler/totals.hpp"

namespace opx {

namespace pricing {
struct LayoutTimings;
}  // namespace pricing

/// Everything about a call except its arrays, whose layouts are in the profiler's sample.
struct ReplayableCall {
  explicit ReplayableCall(const Observation& observation);

  /// This is null if the call can't be made again.
  const Op* op = nullptr;
  /// The reason why `op` is null.
  const char* obstacle = "";
  /// The options that are arrays, such as a bias, are kept apart, as layouts.
  Attributes options;
  std::vector<std::pair<std::string, profiler::OperandSample>> array_options;
  /// The op takes as an array what it was given as a number.
  bool lacks_operand = false;
  bool has_out = false;
  /// `out` is a part of a larger array, or the program's own memory, so it can't be made in another layout.
  bool out_is_fixed = false;
  /// The position among the sample's arrays of the input that is also `out`.
  std::optional<std::size_t> in_place;
  /// Another input is a view of that one, and so would change with it.
  bool reads_out_twice = false;
  /// Which inputs, as a bit for each, have memory that no other array shares. These are results, not views.
  unsigned unshared_inputs = 0;
  AxisMask tad_axes = 0;
  /// They are set once they have been measured. One report at a time uses them.
  mutable std::shared_ptr<const pricing::LayoutTimings> timings;
};

}  // namespace opx
