#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/map/span_runner.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// Whether a kernel that turns the rows of x into those of z can write them past the cache, and should.
inline bool streams_rows(const View& x, const View& z, const Axis& along, const Loop& rows) {
  const std::int64_t size = size_of(z.dtype);
  const auto is_aligned = [&](std::int64_t elements) { return elements * size % max_vector_bytes == 0; };
  return rows.size * along.extent * size >= least_streamed_bytes && z.dtype == compute_dtype(z.dtype) &&
         along.strides[z_slot] == 1 && address_of(x) != address_of(z) && is_aligned(along.extent) &&
         reinterpret_cast<std::uintptr_t>(address_of(z)) % max_vector_bytes == 0 &&
         std::ranges::all_of(rows, [&](const Axis& axis) { return is_aligned(axis.strides[z_slot]); });
}

}  // namespace opx::cpu
