#include "backends/cpu/linalg/widened_matrix.hpp"

#include <algorithm>

#include "backends/cpu/linalg/blas_check.hpp"

namespace opx::cpu {
namespace {

/// Copies between two matrices of one shape, and converts. One of them lies in `order`.
void copy_matrix(const Matrix& from, const Matrix& to, Order order) {
  const Matrix source = order == Order::c ? from : from.transposed();
  const Matrix target = order == Order::c ? to : to.transposed();
  if (source.rows == 0 || source.columns == 0) return;
  const DType from_dtype = source.view.dtype;
  const DType to_dtype = target.view.dtype;
  if (from_dtype != to_dtype && source.column_stride == 1 && target.column_stride == 1) {
    const MapKernel cast = cast_kernel(from_dtype, to_dtype);
    for (std::int64_t row = 0; row < source.rows; ++row)
      cast({.x = element_at(source, row, 0), .z = element_at(target, row, 0), .count = source.columns});
    return;
  }
  constexpr std::int64_t piece = 4096;
  TiledOperand reader(source.view, {0, source.column_stride}, DType::f32, Scratch::x_tile);
  const TiledOperand writer(target.view, {0, target.column_stride}, DType::f32, Scratch::z_tile);
  for (std::int64_t row = 0; row < source.rows; ++row) {
    for (std::int64_t left = 0; left < source.columns; left += piece) {
      const TileShape shape{1, std::min(piece, source.columns - left)};
      static_cast<void>(
          writer.commit(reader.read(row * source.row_stride + left * source.column_stride, shape),
                        row * target.row_stride + left * target.column_stride, shape));
    }
  }
}

}  // namespace

Widened::Widened(const Matrix& model, Order order, bool copies) : order_(order) {
  if (copies)
    memory_ = allocate_host_buffer(static_cast<std::size_t>(model.rows * model.columns) * sizeof(float));
}

Matrix Widened::of(const Matrix& given, bool fills) const {
  if (!memory_) return given;
  const bool by_rows = order_ == Order::c;
  const Matrix wide{{memory_.get(), 0, DType::f32},
                    given.rows,
                    given.columns,
                    by_rows ? given.columns : 1,
                    by_rows ? 1 : given.rows};
  if (fills) copy_matrix(given, wide, order_);
  return wide;
}

void Widened::write_back(const Matrix& given) const {
  if (memory_) copy_matrix(of(given, false), given, order_);
}

}  // namespace opx::cpu
