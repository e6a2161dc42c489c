#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "backends/plans/plan.hpp"

namespace opx::formulas {
// clang-format off
#include "backends/formulas/random/math.inc"
#include "backends/formulas/random/draws.inc"
#include "backends/formulas/random/samplers.inc"
// clang-format on
}  // namespace opx::formulas

namespace opx {

namespace draws = formulas::draws;

/// Each element of z from its row-major index, and from the same element of x and y where there are such. x
/// holds the probabilities of `bernoulli` and `binomial`, in any float dtype; other inputs have z's.
struct RandomPlan {
  draws::Draw draw;
  /// An input that isn't there has no buffer.
  std::array<View, slot_count> views;
  /// In row-major order, whatever the layouts. It isn't empty.
  Loop loop;

  /// What `choice` draws from, with `draw.range + 1` elements, and its running sums in f64 if it has any.
  View pool;
  std::int64_t pool_stride = 0;
  View totals;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&views[z_slot]}; }
};

}  // namespace opx
