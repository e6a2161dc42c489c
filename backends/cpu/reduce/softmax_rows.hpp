#pragma once

#include <cstdint>

#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// Takes the softmax of each row while the row is in the cache. x and z are f32 or f64, dense, row-major and
/// don't overlap. Returns false if the rows are too short or too long to gain, or a result would be NaN.
bool try_softmax_rows(const View& x, const View& z, std::int64_t rows, std::int64_t columns, int threads);

}  // namespace opx::cpu
