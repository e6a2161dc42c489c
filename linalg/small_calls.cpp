#include "linalg/small_calls.hpp"

#include <utility>

#include "backends/cpu/linalg/thin_product.hpp"

namespace opx::linalg {
namespace {

/// A shorter run costs the general path little more than splitting it would.
constexpr std::int64_t longest_unsplit_run = 128;

/// Describes the matrix of the last two axes, with the axis before them as its items. A vector is a column.
[[gnu::always_inline]] inline void describe_small(cpu::SmallMatrix& matrix, const ArrayState& array,
                                                  bool transposed) {
  const std::size_t rank = array.layout.rank();
  const std::int64_t* const shape = array.layout.shape.begin() + rank;
  const std::int64_t* const strides = array.layout.strides.begin() + rank;
  const int down = rank > 1 ? -2 : -1;
  std::int64_t rows = rank > 0 ? shape[down] : 1;
  std::int64_t columns = rank > 1 ? shape[-1] : 1;
  std::int64_t row_stride = rows > 1 ? strides[down] : 1;
  std::int64_t column_stride = columns > 1 ? strides[-1] : 1;
  if (transposed) {
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }
  matrix.data = array.address();
  matrix.rows = rows;
  matrix.columns = columns;
  matrix.row_stride = row_stride;
  matrix.column_stride = column_stride;
  matrix.item_stride = rank > 2 && shape[-3] > 1 ? strides[-3] : 0;
}

cpu::SmallMatrix small_matrix_of(const Matrix& matrix) {
  return {matrix.view.buffer->address() + matrix.view.offset * size_of(matrix.view.dtype),
          matrix.rows,
          matrix.columns,
          matrix.rows > 1 ? matrix.row_stride : 1,
          matrix.columns > 1 ? matrix.column_stride : 1,
          matrix.item_stride};
}

}  // namespace

bool try_small_product(BlasJob& job, const ProductCall& call) {
  if (!has_small_kernels(job.execution, job.execution.dtype())) return false;
  const ArrayState& a = state_of(job.operand(0));
  const ArrayState& b = state_of(call.b);
  const ArrayState& c = state_of(job.output_array());
  if (c.layout.size == 0 || a.layout.size == 0) return false;
  cpu::SmallProduct product;
  product.dtype = c.dtype;
  describe_small(product.a, a, call.transposes_a);
  describe_small(product.b, b, call.transposes_b);
  describe_small(product.c, c, false);
  product.items = c.layout.rank() > 2 ? *c.layout.shape.begin() : 1;
  product.alpha = call.alpha;
  product.beta = call.beta;
  product.part = call.part;
  product.overlaps = job.execution.observation().has_out && (may_overlap(a, c) || may_overlap(b, c));
  if (!cpu::is_small_product(product.c.rows, product.c.columns, product.a.columns))
    return cpu::try_thin_product(product, job.execution.threads());
  return cpu::try_small_product(product, job.execution.threads());
}

bool try_small_product(BlasJob& job, const BlasPlan& plan) {
  if (plan.routine != Routine::gemm || !has_small_kernels(job.execution, plan.dtype()) || plan.has_halves() ||
      !cpu::is_small_product(plan.c.rows, plan.c.columns, plan.a.columns))
    return false;
  cpu::SmallProduct product{.dtype = plan.dtype(),
                            .a = small_matrix_of(plan.a),
                            .b = small_matrix_of(plan.b),
                            .c = small_matrix_of(plan.c),
                            .items = plan.batch.items,
                            .alpha = plan.alpha.real(),
                            .beta = plan.beta.real(),
                            .part = cpu::SmallPart::whole,
                            .overlaps = false};
  return cpu::try_small_product(product, job.execution.threads());
}

[[gnu::flatten]] bool try_small_system(BlasJob& run, const SystemCall& call) {
  if (!has_small_kernels(run.execution, run.execution.dtype())) [[unlikely]]
    return false;
  const ArrayState& a = state_of(run.operand(0));
  const ArrayState& b = state_of(run.operand(run.call().inputs[1].array != nullptr ? 1 : 0));
  const ArrayState& x = state_of(run.output_array());
  if (a.layout.size == 0 || x.layout.size == 0) [[unlikely]]
    return false;
  cpu::SmallSystem system;
  system.routine = call.routine;
  system.dtype = x.dtype;
  describe_small(system.a, a, call.transposes_a);
  describe_small(system.b, b, call.transposes_b);
  describe_small(system.x, x, call.transposes_b);
  system.items = run.items();
  system.alpha = call.alpha;
  system.rcond = call.rcond;
  system.part = small_part(call.uplo);
  system.unit_diagonal = call.unit_diagonal;
  system.overlaps = run.execution.observation().has_out && (may_overlap(a, x) || may_overlap(b, x));
  if (!cpu::is_small_system(system)) return false;
  if (cpu::try_small_system(system, run.execution.threads())) return true;
  // The general path would check and factorise a shared matrix again for each piece.
  if (run.items() > longest_unsplit_run && system.a.item_stride != 0) run.isolate();
  return false;
}

}  // namespace opx::linalg
