#pragma once

#include <cstdint>
#include <span>

#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// An array in C order, of which each row of a joined result takes `width` elements.
struct JoinedPart {
  View view;
  std::int64_t width;
};

/// Whether `join_rows` is quicker than a copy of each part in turn.
bool joins_by_rows(std::int64_t rows, std::int64_t row_bytes);

/// Puts the parts side by side in z, which is in C order and overlaps none of them. It finishes a few rows at
/// a time, so that each cache line of z is fetched once.
void join_rows(std::span<const JoinedPart> parts, const View& z, std::int64_t rows, int threads);

}  // namespace opx::cpu
