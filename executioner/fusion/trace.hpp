#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "backends/plans/fused.hpp"
#include "executioner/op.hpp"
#include "executioner/steps.hpp"
#include "opx/config.hpp"
#include "opx/execute.hpp"

namespace opx {

/// An array that the function reads, a number, or a step.
struct TracedValue : FusedValue {
  /// The placeholder that stands for the value, or the array that was captured. A number has none.
  Array handle{};
  bool is_captured = false;
  /// The step is a formula that takes nothing but its operands.
  bool is_plain_formula = false;
  /// This is set if the kind is `reduction`.
  std::optional<ReduceStep> reduce_step{};

  // `execute` needs these to run a step alone.
  const Op* op = nullptr;
  /// The operands that are arrays, in the op's order.
  std::vector<std::size_t> arrays{};
  /// The operands that are numbers. They replace those in `attributes`, which may be an earlier call's.
  std::array<std::optional<Scalar>, input_slots> scalars{};
  Attributes attributes{};
  Site site{};
  /// The mode of a `ModeScope` inside the function.
  std::optional<Mode> mode{};

  [[nodiscard]] bool is_step() const { return op != nullptr; }
};

struct FusionTrace {
  /// The function's arguments come first.
  std::vector<TracedValue> values;
  /// The indices in `values` of the function's results, which are distinct steps.
  std::vector<std::size_t> results;
  /// The steps must run one by one, since no fused pass would do the same.
  bool runs_stepwise = false;
};

}  // namespace opx
