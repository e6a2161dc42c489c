#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>

#include "opx/array.hpp"

namespace opx::io {

/// Where a share starts, if so many rows are dealt out as evenly as can be.
constexpr std::int64_t first_row_of(std::int64_t share, std::int64_t shares, std::int64_t rows) {
  return rows / shares * share + std::min(share, rows % shares);
}

struct LoadedRows {
  Array rows;
  /// In the file.
  std::int64_t total;
};

/// One share of the rows of what `load` would give. Of a plain .npy file it reads no others.
OPX_API LoadedRows load_rows(const std::filesystem::path& path, std::int64_t share, std::int64_t shares,
                             const Site& site);

}  // namespace opx::io
