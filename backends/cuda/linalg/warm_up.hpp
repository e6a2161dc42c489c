#pragma once

// cuBLAS and cuSOLVER load a routine's kernels at its first call, which may take far longer than the work. So
// before a first call is timed, a similar one runs untimed, on matrices of bounded size.

#include <deque>

#include "backends/cuda/runtime/buffer.hpp"
#include "backends/plans/matrix.hpp"

namespace opx::cuda {

/// The matrices of one warm-up call.
class WarmUpMatrices {
 public:
  explicit WarmUpMatrices(Gpu& gpu) : gpu_(gpu) {}

  static constexpr std::int64_t most_items = 2;

  /// Returns a view of the top left corner. Extents that were equal stay equal.
  static Matrix corner(Matrix matrix);
  /// Returns zeros of that corner's shape, for the call to write. They last as long as this object.
  Matrix zeros_for(const Matrix& matrix, Order order, std::int64_t items = 1);

 private:
  Gpu& gpu_;
  std::deque<GpuBuffer> buffers_;
};

/// Runs `call(matrices)`. If the device is full, the timed call goes ahead without a warm-up.
template <class Call>
void warm_up(Gpu& gpu, const Call& call) {
  try {
    WarmUpMatrices matrices(gpu);
    call(matrices);
  } catch (const OutOfDeviceMemory&) {
    return;
  }
}

}  // namespace opx::cuda
