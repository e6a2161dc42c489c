#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"

namespace opx::cpu {

/// c = alpha * a * b, or that added to c. The rows of b and c are contiguous.
struct ProductBlock {
  const std::byte* a;
  Strides a_strides;
  const std::byte* b;
  std::int64_t b_pitch;
  std::byte* c;
  std::int64_t c_pitch;
  std::int64_t rows;
  /// Whole vectors.
  std::int64_t columns;
  std::int64_t depth;
  double alpha;
  bool adds;
  /// What the next block will read, which is brought into the cache meanwhile.
  const std::byte* fetched;
  std::int64_t fetched_bytes;
};

struct Multiplier {
  /// Null where BLAS is the better choice.
  void (*multiply)(const ProductBlock& block);
  std::int64_t lanes;
};

/// For f32 or f64.
Multiplier block_multiplier(DType dtype);

}  // namespace opx::cpu
