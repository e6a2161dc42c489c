#pragma once

#include <array>
#include <cstdint>

#include "backends/plans/plan.hpp"

namespace opx {

/// The softmax of each row in one visit, for f32 or f64. x and z are dense, row-major and apart.
/// A back end may give up, with an `info` of 1, and must if a result would be NaN.
struct SoftmaxPlan {
  View x;
  View z;
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

}  // namespace opx
