#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/plans/random.hpp"

namespace opx::cpu {

/// Contiguous elements whose row-major indices follow each other. z may be x or y.
struct DrawSpan {
  std::int64_t first_index;
  std::int64_t count;
  /// x and y are null where the plan has no such input.
  const std::byte* x;
  const std::byte* y;
  std::byte* z;
};

using DrawKernel = void (*)(const RandomPlan& plan, const DrawSpan& span);

/// Returns the kernel of a continuous or tossed draw, which works in `compute`; of `randint`, which writes
/// u64; or of `bernoulli`, which reads f64 and writes bool.
DrawKernel draw_kernel(draws::Distribution distribution, DType compute);

}  // namespace opx::cpu
