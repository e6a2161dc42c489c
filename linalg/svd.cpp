#include "linalg/svd.hpp"

#include "linalg/lapack_steps.hpp"

namespace opx::linalg {

void begin_svd(BlasJob& job) {
  job.require_matrices(0);
  require_countable_workspace(job);
  const Dims& shape = job.operand(0).shape();
  job.describe({"sgesvd", "dgesvd", "cgesvd", "zgesvd"}, {shape[-2], shape[-1], no_size});
}

Svd decompose(BlasJob& job, const Array& a, const GesvdOptions& options, const Array& values) {
  // cuSOLVER takes only tall matrices. The transpose has the same factors, transposed and in reverse.
  const Matrix given = matrix_of(a);
  const bool lies_in_rows = a.rank() > 2 ? !given.column_major() : a.order() == Order::c;
  const bool turns = given.rows == given.columns ? lies_in_rows : given.rows < given.columns;
  const Array tall = turns ? transposed_items(a) : a;
  const std::int64_t m = tall.shape()[-2];
  const std::int64_t n = tall.shape()[-1];
  const Array s = values.has_value()
                      ? values
                      : job.execution.temporary(part_dtype(a.dtype()), shape_like(a, n, 1), Order::c);
  const Array work = working_copy(job, tall, n);
  LapackPlan plan{.step = LapackStep::gesvd,
                  .region = {matrix_of(work)},
                  .numbers = matrix_of(s),
                  .vectors = options.vectors};
  if (!options.vectors) {
    require_converged(job, take_step(job, plan));
    return {{}, s, {}};
  }
  const Array left = column_major(job, shape_like(a, m, options.full ? m : n), a.dtype());
  const Array right = column_major(job, shape_like(a, n, n), a.dtype());
  plan.u = matrix_of(left);
  plan.vt = matrix_of(right);
  if (n == 0) make_identity(job, left);
  plan.divides = is_cpu(job.execution.device());
  std::int64_t info = take_step(job, plan);
  if (info != 0 && plan.divides) {
    job.isolate();
    plan.divides = false;
    job.execution.copy(tall, work);
    info = take_step(job, plan);
  }
  require_converged(job, info);
  return turns ? Svd{transposed_items(right), s, transposed_items(left)} : Svd{left, s, right};
}

}  // namespace opx::linalg
