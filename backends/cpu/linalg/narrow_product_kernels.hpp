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
  /// It is a multiple of the vector length.
  std::int64_t columns;
  std::int64_t depth;
  double alpha;
  bool adds;
  /// The memory that the next block will read, which this one prefetches.
  const std::byte* fetched;
  std::int64_t fetched_bytes;
};

struct Multiplier {
  /// It is null where BLAS is the better choice.
  void (*multiply)(const ProductBlock& block);
  std::int64_t lanes;
};

/// The dtype must be f32 or f64.
Multiplier block_multiplier(DType dtype);

}  // namespace opx::cpu
