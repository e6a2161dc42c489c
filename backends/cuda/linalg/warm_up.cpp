#include "backends/cuda/linalg/warm_up.hpp"

#include <algorithm>

#include "backends/cuda/runtime/submission.hpp"

namespace opx::cuda {

Matrix WarmUpMatrices::corner(Matrix matrix) {
  constexpr std::int64_t greatest_extent = 512;
  matrix.rows = std::min(matrix.rows, greatest_extent);
  matrix.columns = std::min(matrix.columns, greatest_extent);
  return matrix;
}

Matrix WarmUpMatrices::zeros_for(const Matrix& matrix, Order order, std::int64_t items) {
  if (matrix.view.buffer == nullptr) return matrix;
  Matrix zeros = corner(matrix);
  zeros.row_stride = order == Order::f ? 1 : zeros.columns;
  zeros.column_stride = order == Order::f ? zeros.rows : 1;
  zeros.item_stride = zeros.rows * zeros.columns;
  const auto bytes = static_cast<std::size_t>(items * zeros.item_stride * size_of(matrix.view.dtype));
  GpuBuffer& buffer = buffers_.emplace_back(gpu_, bytes);
  buffer.take_memory();
  Submission submission(gpu_, {});
  submission.clear(submission.use(buffer, Access::write), bytes);
  zeros.view = {&buffer, 0, matrix.view.dtype};
  return zeros;
}

}  // namespace opx::cuda
