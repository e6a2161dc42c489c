#include <algorithm>
#include <array>
#include <vector>

#include "backends/wide_matrix.hpp"
#include "executioner/movement.hpp"
#include "linalg/equilibration.hpp"
#include "linalg/lapack_steps.hpp"
#include "linalg/pivots.hpp"
#include "linalg/plain_system.hpp"
#include "linalg/potrf_failure.hpp"
#include "linalg/rows.hpp"
#include "linalg/small_calls.hpp"
#include "linalg/svd.hpp"

namespace opx::linalg {
namespace {

constexpr std::array lapack_rows{
    library_routine({.name = "linalg.potrf",
                     .operands = {"a"},
                     .by_name = calling<potrf>,
                     .nd4j = "potrf",
                     .summary = "The Cholesky factor",
                     .flops = flops::potrf,
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.getrf",
                     .operands = {"a"},
                     .by_name = calling<getrf>,
                     .nd4j = "getrf",
                     .summary = "The LU factors and the pivots",
                     .flops = flops::getrf,
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.geqrf",
                     .operands = {"a"},
                     .by_name = calling<geqrf>,
                     .nd4j = "geqrf",
                     .summary = "The QR factors",
                     .flops = flops::qr,
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.gesvd",
                     .operands = {"a"},
                     .by_name = calling<gesvd>,
                     .nd4j = "gesvd",
                     .summary = "The singular values and vectors",
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.syev",
                     .operands = {"a"},
                     .by_name = calling<syev>,
                     .nd4j = "syev",
                     .summary = "The eigenvalues and eigenvectors of a symmetric matrix",
                     .sharding = Sharding::by_item},
                    blas_reals),
    library_routine({.name = "linalg.heev",
                     .operands = {"a"},
                     .by_name = calling<heev>,
                     .summary = "The eigenvalues and eigenvectors of a Hermitian matrix",
                     .sharding = Sharding::by_item},
                    dtypes::complexes),
};

const OpFamily lapack_family(lapack_rows);

/// A result besides the job's own, whose columns or rows are orthonormal.
class OrthonormalFactor {
 public:
  OrthonormalFactor(const BatchAxes& batch, DType dtype, const Dims& item)
      : batch_(batch), whole_(batch.empty() ? Array() : batch.further_result(dtype, item)) {}

  /// Takes a run's part, in which a NaN or Inf means that LAPACK failed. A lone matrix gets the operand's
  /// order. `owns_buffer` says that `made` has its buffer to itself.
  void take(BlasJob& run, const Array& made, bool owns_buffer = true) {
    require_no_overflow(run, matrix_of(made));
    if (!batch_.empty()) return run.pack(made, batch_.part_for(run, whole_));
    const Order order = run.operand(0).order();
    if (owns_buffer && matrix_of(made).lies_in(order)) {
      whole_ = make_view(made, dense_layout(made.shape(), order));
    } else {
      whole_ = run.execution.temporary(made.dtype(), made.shape(), order);
      run.pack(made, whole_);
    }
  }

  [[nodiscard]] const Array& whole() const { return whole_; }

 private:
  const BatchAxes& batch_;
  Array whole_;
};

/// A copy of the operand whose columns are scaled by powers of two. Such a scaling changes only the upper
/// triangle of the LU or QR factors.
class ScaledColumns {
 public:
  ScaledColumns(BlasJob& job, int target) : job_(job) {
    job.isolate();
    const Array host = host_copy(job.execution, job.resident(0));
    const DefaultLongDoubleMode float_mode;
    exponents_ = scale_columns(matrix_of(host), target);
    matrix_ = to_device(job, host);
  }

  [[nodiscard]] const Array& matrix() const { return matrix_; }

  void undo_in_upper_triangle(const Array& factor) const {
    const Array host = host_copy(job_.execution, factor);
    const DefaultLongDoubleMode float_mode;
    scale_elements({matrix_of(host), Uplo::upper},
                   [&](std::int64_t /*row*/, std::int64_t column) { return -exponents_[column]; });
    job_.execution.copy(to_device(job_, host), factor);
  }

 private:
  BlasJob& job_;
  Array matrix_;
  std::vector<int> exponents_;
};

Eigensystem diagonalise(const Call& call, const SyevOptions& options) {
  Eigensystem system;
  const ResultPlaces places{.all = {&system.values, options.vectors ? &system.vectors : nullptr},
                            .prepared = &system.values};
  dispatch_routine(call, options, places, [&](BlasJob& job) {
    job.require_square(0, Batched::yes);
    require_countable_workspace(job);
    const BatchAxes batch(job);
    const DType dtype = job.execution.dtype();
    const std::int64_t n = job.operand(0).shape()[-1];
    job.describe({"ssyev", "dsyev", "cheev", "zheev"}, {no_size, n, no_size});
    job.prepare_plain(part_dtype(dtype), batch.shape_with({n}), Order::c);
    OrthonormalFactor vectors(batch, dtype, {n, options.vectors ? n : 0});
    batch.for_each_run([&](BlasJob& run) {
      require_finite(run, 0, options.uplo);
      const Array work = working_copy(run, run.resident(0), n);
      require_converged(run, take_step(run, {.step = LapackStep::syevd,
                                             .region = {matrix_of(work), options.uplo},
                                             .numbers = matrix_of(run.output_array()),
                                             .vectors = options.vectors}));
      if (options.vectors) vectors.take(run, work);
    });
    if (options.vectors) system.vectors = vectors.whole();
    inspect_result(job);
  });
  return system;
}

/// Works on one run of a potrf.
[[gnu::noinline]] void factorise_or_explain(BlasJob& run, Uplo uplo, std::optional<double> rcond,
                                            bool watched) {
  // A failure is explained from a. After a call in place, only the CPU's LAPACK leaves enough to rebuild a.
  Array intact = run.resident(0);
  if (!is_cpu(run.execution.device()) && may_overlap(intact, run.output_array()))
    intact = dense_copy(run.execution, intact, intact.dtype());
  run.output(run.operand(0));
  const std::int64_t info = factorise_cholesky(run, run.output_array(), uplo, rcond, watched);
  if (info == 0) return;
  explain_potrf_failure(run, may_overlap(intact, run.output_array()) ? Array() : intact, uplo, info, rcond);
}

void factorise_lu(BlasJob& job, const Array& pivots, std::optional<double> rcond) {
  const Array a = job.resident(0);
  const auto factorise = [&](const Array& matrix) {
    return take_step(job, {LapackStep::getrf, {job.output(matrix)}, matrix_of(pivots)});
  };
  const ColumnSums sums = finite_column_sums(job, 0);
  bool is_done = sums.are_safe;
  std::int64_t zero_pivot = is_done ? factorise(job.operand(0)) : 0;
  // LAPACK multiplies by the pivots' reciprocals, which may overflow. A call in place can't be retried.
  if (is_done && !may_overlap(a, job.output_array())) is_done = has_safe_diagonal(job, job.output_array());
  if (!is_done) {
    // Scaling the columns high leaves more range below them for small pivots.
    constexpr int bits_for_growth = 16;
    const ScaledColumns scaled(job, FloatRange(a.dtype()).max_exponent - bits_for_growth);
    zero_pivot = factorise(scaled.matrix());
    scaled.undo_in_upper_triangle(job.output_array());
  }
  // A zero pivot says nothing about the rank of a matrix that isn't square.
  const bool is_square = a.shape()[-2] == a.shape()[-1];
  if (is_square) require_regular(job, zero_pivot);
  require_no_overflow(job, matrix_of(job.output_array()));
  if (is_square) require_significant_pivots(job, job.output_array(), sums, rcond);
}

/// Writes r, which has `inner` rows, and returns q.
Array factorise_qr(BlasJob& job, std::int64_t inner) {
  const Array a = job.resident(0);
  const Array& r = job.output_array();
  const std::int64_t m = a.shape()[-2];
  const std::int64_t n = a.shape()[-1];
  std::optional<ScaledColumns> scaled;
  if (!finite_column_sums(job, 0).are_safe) scaled.emplace(job, 0);
  const Array work = working_copy(job, scaled ? scaled->matrix() : a, std::max(inner, n));
  Array q = corner(work, m, inner);
  if (a.size() == 0) {
    make_identity(job, q);
    return q;
  }
  const Array scales = column_major(job, shape_like(a, std::min(m, n), 1));
  take_step(job, {LapackStep::geqrf, {matrix_of(corner(work, m, n))}, matrix_of(scales)});
  job.execution.copy(corner(work, inner, n), r);
  take_step(job, {LapackStep::clear, {matrix_of(r), Uplo::lower, true}});
  if (scaled) scaled->undo_in_upper_triangle(r);
  take_step(job, {LapackStep::orgqr, {matrix_of(q)}, matrix_of(scales)});
  return q;
}

}  // namespace

[[gnu::hot]] Array potrf(const Array& a, const PotrfOptions& options, Site site) {
  static constexpr Names names{"spotrf", "dpotrf", "cpotrf", "zpotrf"};
  const Call call{&row(lapack_rows, "linalg.potrf"), site, {a}};
  const PlainSystem plain{cpu::SmallRoutine::potrf, options.uplo == Uplo::upper, !options.rcond};
  return dispatch_system<potrf>(call, options, plain, [&](BlasJob& job) {
    job.require_square(0, Batched::yes);
    const BatchAxes batch(job);
    const std::optional<double> rcond = checked_rcond(job, options.rcond);
    const Dims& shape = layout_of(a).shape;
    job.describe(names, {no_size, shape[-1], no_size});
    job.prepare(shape);
    const bool is_upper = options.uplo == Uplo::upper;
    const SystemCall system{.routine = cpu::SmallRoutine::potrf,
                            .transposes_a = is_upper,
                            .transposes_b = is_upper,
                            .rcond = rcond.value_or(0)};
    const bool took_general_path = solve_each_run(
        batch, system, [&](BlasJob& run) { factorise_or_explain(run, options.uplo, rcond, batch.empty()); });
    // A factor that didn't fail can have an Inf only on its diagonal, where a has one.
    if (took_general_path && !batch.empty()) job.execution.inspect(job.output_array(), {job.resident(0)});
  });
}

Lu getrf(const Array& a, const GetrfOptions& options, Site site) {
  const Call call{&row(lapack_rows, "linalg.getrf"), site, {a}};
  Lu factors;
  const ResultPlaces places{.all = {&factors.lu, &factors.pivots}, .prepared = &factors.lu};
  dispatch_routine(call, options, places, [&](BlasJob& job) {
    job.require_matrices(0);
    const BatchAxes batch(job);
    const std::optional<double> rcond = checked_rcond(job, options.rcond);
    job.describe({"sgetrf", "dgetrf", "cgetrf", "zgetrf"}, {a.shape()[-2], a.shape()[-1], no_size});
    job.prepare(a.shape(), {.column_major = true});
    factors.pivots = batch.further_result(DType::i64, {std::min(a.shape()[-2], a.shape()[-1])});
    batch.for_each_run([&](BlasJob& run) { factorise_lu(run, batch.part_for(run, factors.pivots), rcond); });
  });
  return factors;
}

Qr geqrf(const Array& a, const GeqrfOptions& options, Site site) {
  const Call call{&row(lapack_rows, "linalg.geqrf"), site, {a}};
  Qr factors;
  const ResultPlaces places{.all = {&factors.q, &factors.r}, .prepared = &factors.r};
  dispatch_routine(call, options, places, [&](BlasJob& job) {
    job.require_matrices(0);
    const BatchAxes batch(job);
    const std::int64_t m = a.shape()[-2];
    const std::int64_t n = a.shape()[-1];
    const std::int64_t inner = options.full ? m : std::min(m, n);
    job.describe({"sgeqrf", "dgeqrf", "cgeqrf", "zgeqrf"}, {m, n, no_size});
    job.prepare_plain(a.dtype(), batch.shape_with({inner, n}));
    OrthonormalFactor q(batch, a.dtype(), {m, inner});
    batch.for_each_run([&](BlasJob& run) { q.take(run, factorise_qr(run, inner), inner >= n); });
    factors.q = q.whole();
    inspect_result(job);
  });
  return factors;
}

Svd gesvd(const Array& a, const GesvdOptions& options, Site site) {
  const Call call{&row(lapack_rows, "linalg.gesvd"), site, {a}};
  Svd factors;
  const ResultPlaces places{
      .all = {options.vectors ? &factors.u : nullptr, &factors.s, options.vectors ? &factors.vt : nullptr},
      .prepared = &factors.s};
  dispatch_routine(call, options, places, [&](BlasJob& job) {
    begin_svd(job);
    const BatchAxes batch(job);
    const std::int64_t m = a.shape()[-2];
    const std::int64_t n = a.shape()[-1];
    const std::int64_t k = std::min(m, n);
    job.prepare_plain(part_dtype(a.dtype()), batch.shape_with({k}), Order::c);
    OrthonormalFactor u(batch, a.dtype(), {options.vectors ? m : 0, options.full ? m : k});
    OrthonormalFactor vt(batch, a.dtype(), {options.full ? n : k, options.vectors ? n : 0});
    batch.for_each_run([&](BlasJob& run) {
      require_finite(run, 0);
      const Svd made = decompose(run, run.resident(0), options, run.output_array());
      if (!options.vectors) return;
      u.take(run, made.u);
      vt.take(run, made.vt);
    });
    if (options.vectors) {
      factors.u = u.whole();
      factors.vt = vt.whole();
    }
    inspect_result(job);
  });
  return factors;
}

Eigensystem syev(const Array& a, const SyevOptions& options, Site site) {
  return diagonalise({&row(lapack_rows, "linalg.syev"), site, {a}}, options);
}

Eigensystem heev(const Array& a, const SyevOptions& options, Site site) {
  return diagonalise({&row(lapack_rows, "linalg.heev"), site, {a}}, options);
}

}  // namespace opx::linalg
