#pragma once

#include <algorithm>
#include <cstdint>

namespace opx {

/// Returns the first row of a share, when `rows` rows are dealt out as evenly as possible.
constexpr std::int64_t first_row_of(std::int64_t share, std::int64_t shares, std::int64_t rows) {
  return rows / shares * share + std::min(share, rows % shares);
}

}  // namespace opx
