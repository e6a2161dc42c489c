#pragma once

// The reduction kernels and their drivers share these, beside what backends/cpu/runtime/kernels.hpp declares.

#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"

namespace opx::cpu {

/// A block has this many rows where each is a stream from memory, or where they share a cache set.
inline constexpr std::int64_t distant_rows = 8;

/// Memory serves a few long streams faster than one, or than many short ones.
inline constexpr std::int64_t row_streams = 4;
/// A block of rows that has this many elements is taken to come from memory.
inline constexpr std::int64_t least_streamed_elements = std::int64_t{1} << 17U;

/// Gives a bound from above on log2 of the magnitude of a product, in f32 or f64.
Reducer product_exponent_reducer(DType compute);

}  // namespace opx::cpu
