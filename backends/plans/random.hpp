#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "backends/backend.hpp"

namespace opx::formulas {
// clang-format off
#include "backends/formulas/random/math.inc"
#include "backends/formulas/random/draws.inc"
#include "backends/formulas/random/samplers.inc"
// clang-format on
}  // namespace opx::formulas

namespace opx {

namespace draws = formulas::draws;

/// Computes each element of z from its row-major index, and from the same element of x and y if they exist. x
/// holds the probabilities of `bernoulli` and `binomial`, in any float dtype; other inputs have z's dtype.
struct RandomPlan {
  draws::Draw draw;
  /// An input that isn't there has no buffer.
  std::array<View, slot_count> views;
  /// The loop is in row-major order, whatever the layouts, and isn't empty.
  Loop loop;

  /// What `choice` draws from, with `draw.range + 1` elements, and its running sums in f64 if it has any.
  View pool;
  std::int64_t pool_stride = 0;
  View totals;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&views[z_slot]}; }
};

OPX_DRIVERS(RandomPlan);

}  // namespace opx
