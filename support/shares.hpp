#pragma once

#include <algorithm>
#include <cstdint>

namespace opx {

/// Where a share starts, if so many rows are dealt out as evenly as can be.
constexpr std::int64_t first_row_of(std::int64_t share, std::int64_t shares, std::int64_t rows) {
  return rows / shares * share + std::min(share, rows % shares);
}

}  // namespace opx
