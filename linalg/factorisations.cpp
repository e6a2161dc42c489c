// LAPACK: the rows of the op table, the shape rules, and the steps that each op is made of.

#include <algorithm>
#include <array>

#include "backends/plans/lapack.hpp"
#include "executioner/movement.hpp"
#include "linalg/blas_job.hpp"
#include "linalg/rows.hpp"

namespace opx::linalg {
namespace {

constexpr std::array lapack_rows{
    library_routine({.name = "linalg.potrf",
                     .operands = {"a"},
                     .by_name = calling<potrf>,
                     .nd4j = "potrf",
                     .summary = "The Cholesky factor"}),
    library_routine({.name = "linalg.potrs",
                     .operands = {"factor", "b"},
                     .by_name = calling<potrs>,
                     .summary = "Solves a system, given its Cholesky factor"}),
    library_routine({.name = "linalg.getrf",
                     .operands = {"a"},
                     .by_name = calling<getrf>,
                     .nd4j = "getrf",
                     .summary = "The LU factors and the pivots"}),
    library_routine({.name = "linalg.getrs",
                     .operands = {"lu", "pivots", "b"},
                     .apart = 0b010,
                     .apart_dtypes = {DType::i64},
                     .by_name = calling<getrs>,
                     .summary = "Solves a system, given its LU factors"}),
    library_routine({.name = "linalg.solve",
                     .operands = {"a", "b"},
                     .takes_mixed_orders = true,
                     .by_name = calling<solve>,
                     .summary = "Solves a * x = b"}),
    library_routine({.name = "linalg.inverse",
                     .operands = {"a"},
                     .by_name = calling<inverse>,
                     .summary = "The inverse of a square matrix"}),
    library_routine({.name = "linalg.geqrf",
                     .operands = {"a"},
                     .by_name = calling<geqrf>,
                     .nd4j = "geqrf",
                     .summary = "The QR factors"}),
    library_routine({.name = "linalg.gesvd",
                     .operands = {"a"},
                     .by_name = calling<gesvd>,
                     .nd4j = "gesvd",
                     .summary = "The singular values and vectors"}),
    library_routine({.name = "linalg.syev",
                     .operands = {"a"},
                     .by_name = calling<syev>,
                     .nd4j = "syev",
                     .summary = "The eigenvalues and eigenvectors of a symmetric matrix"},
                    blas_reals),
    library_routine({.name = "linalg.heev",
                     .operands = {"a"},
                     .by_name = calling<heev>,
                     .summary = "The eigenvalues and eigenvectors of a Hermitian matrix"},
                    dtypes::complexes),
};

const OpFamily lapack_family(lapack_rows);

/// LAPACK counts a workspace of up to 2 k^2 + 6 k + 1, or 5 k + max(m, n), in 32 bits.
void require_countable_workspace(const BlasJob& job) {
  constexpr std::int64_t largest_order = 32'000;
  constexpr std::int64_t longest_side = std::int64_t{1} << 30;
  const Dims& shape = job.operand(0).shape();
  if (std::min(shape[0], shape[1]) <= largest_order && std::max(shape[0], shape[1]) <= longest_side) return;
  job.call().refuse<ShapeError>(
      "a's shorter side may be {} at most, and its longer {}: LAPACK counts its workspace in 32 bits.",
      largest_order, longest_side);
}

/// A step that isn't watched, and is left out if there is nothing to do.
std::int64_t take_step(BlasJob& job, const LapackPlan& plan) {
  return plan.region.matrix.rows == 0 || plan.region.matrix.columns == 0 ? 0 : job.run(plan, false);
}

/// On a NaN or Inf, LAPACK may loop for ever or print. As in LAPACKE, `info` is minus the operand's place.
void require_finite(BlasJob& job, std::size_t place, std::optional<Uplo> triangle = {}) {
  const Array operand = job.execution.resident(job.operand(place));
  const std::int64_t found = take_step(job, {LapackStep::find_flaw, {matrix_of(operand), triangle}});
  if (found == 0) return;
  job.fail(-1 - static_cast<std::int64_t>(place),
           fmt::format("{}{} is NaN or infinite.\nOPX_MODE=any_panic finds the op that made it.",
                       job.name(place), to_string(unravel(found - 1, operand.shape()))));
}

void require_regular(BlasJob& job, std::int64_t zero_pivot) {
  if (zero_pivot == 0) return;
  job.fail(zero_pivot,
           fmt::format("the matrix is singular: its pivot {}, counted from 1, is 0.\nLook for a row or "
                       "column that depends on others; gesvd shows the rank.",
                       zero_pivot));
}

/// For the factors that potrs and getrs are given.
void require_solvable(BlasJob& job, std::optional<Uplo> triangle) {
  require_finite(job, 0, triangle);
  require_finite(job, job.call().op->operand_count() - 1);
  const Matrix factor = matrix_of(job.execution.resident(job.operand(0)));
  require_regular(job, take_step(job, {LapackStep::find_zero, {factor.diagonal()}}));
}

/// For a factor of a finite matrix. Whatever were made of it would be wrong, and might be finite.
void require_no_overflow(BlasJob& job, const Matrix& factor) {
  if (take_step(job, {LapackStep::find_flaw, {factor}}) != 0)
    job.fail(job.operand(0).shape()[1] + 1,
             "the matrix's factors overflow: its values are too large, or a pivot is too small to divide "
             "by.\nScale it, or use a wider dtype.");
}

void require_converged(BlasJob& job, std::int64_t info) {
  if (info != 0)
    job.fail(info,
             fmt::format(
                 "the iteration failed to converge, with status {}.\nScale the matrix, or use a wider dtype.",
                 info));
}

void require_pivots(BlasJob& job, const Array& pivots) {
  const Intervals outside{{0, pivots.size() - 1}, true};
  if (job.execution.count(pivots, outside) == 0) return;
  job.call().refuse<ShapeError>(
      "pivots must lie from 0 to {}. Pass those that getrf gave: they count from 0.", pivots.size() - 1);
}

Array corner(const Array& matrix, std::int64_t rows, std::int64_t columns) {
  return make_view(matrix, {{rows, columns}, matrix.strides()});
}

Array turned(const Array& matrix) {
  return make_view(matrix,
                   {{matrix.shape()[1], matrix.shape()[0]}, {matrix.strides()[1], matrix.strides()[0]}});
}

void make_identity(BlasJob& job, const Array& matrix) {
  const Matrix diagonal = matrix_of(matrix).diagonal();
  fill_aside(job.execution, matrix, 0);
  fill_aside(job.execution, make_view(matrix, {{diagonal.rows}, {diagonal.row_stride}}), 1);
}

Array column_major(const BlasJob& job, const Dims& shape) {
  return job.execution.temporary(job.execution.dtype(), shape, Order::f);
}

/// A column-major matrix of that many columns, for LAPACK to overwrite, whose first ones are `a`'s.
Array working_copy(BlasJob& job, const Array& a, std::int64_t columns) {
  Array work = column_major(job, {a.shape()[0], columns});
  const Array front = corner(work, a.shape()[0], a.shape()[1]);
  if (matrix_of(a).column_major()) {
    job.execution.copy(a, front);
  } else {
    job.pack(a, front);
  }
  return work;
}

/// A further result, in the order of the operand. Its columns or rows are orthonormal, so a NaN or Inf in it
/// is a failure of LAPACK's. `whole` says that `made` has its buffer to itself.
Array deliver(BlasJob& job, const Array& made, bool whole = true) {
  require_no_overflow(job, matrix_of(made));
  const Order order = job.operand(0).order();
  if (whole && matrix_of(made).lies_in(order)) return make_view(made, dense_layout(made.shape(), order));
  Array result = job.execution.temporary(made.dtype(), made.shape(), order);
  job.pack(made, result);
  return result;
}

/// The operands were finite, so whatever isn't in the result was made here.
Array finish_inspecting(BlasJob& job) {
  job.execution.inspect(job.output_array());
  return job.finish();
}

void solve_triangle(BlasJob& job, const Matrix& a, Uplo uplo, bool unit_diagonal, const Matrix& b) {
  if (b.rows == 0 || b.columns == 0) return;
  job.run(BlasPlan{.routine = Routine::trsm,
                   .a = a,
                   .c = b,
                   .order = job.order(),
                   .uplo = uplo,
                   .unit_diagonal = unit_diagonal},
          false);
}

/// As LAPACK's getrs does it, but BLAS takes either order of each matrix. If `transposed`, `lu` is so
/// already.
void solve_with_lu(BlasJob& job, const Matrix& lu, const Matrix& pivots, bool transposed, const Matrix& b) {
  const LapackPlan swaps{
      .step = LapackStep::swap_rows, .region = {b}, .numbers = pivots, .backwards = transposed};
  if (!transposed) take_step(job, swaps);
  solve_triangle(job, lu, Uplo::lower, !transposed, b);
  solve_triangle(job, lu, Uplo::upper, transposed, b);
  if (transposed) take_step(job, swaps);
}

/// `b` is a handle to nothing for the identity.
Array factorise_and_solve(BlasJob& job, const Array& b) {
  const Array& a = job.operand(0);
  const std::int64_t n = a.shape()[0];
  job.describe({"sgesv", "dgesv", "cgesv", "zgesv"}, {n, b.has_value() ? matrix_of(b).columns : n, no_size});
  job.prepare(b.has_value() ? b.shape() : a.shape());
  for (std::size_t place = 0; place < job.call().op->operand_count(); ++place) require_finite(job, place);
  const Array lu = working_copy(job, job.execution.resident(a), n);
  const Array pivots = job.execution.temporary(DType::i64, {n}, Order::c);
  require_regular(job, take_step(job, {LapackStep::getrf, {matrix_of(lu)}, matrix_of(pivots)}));
  require_no_overflow(job, matrix_of(lu));
  const Matrix x = job.output(b);
  if (!b.has_value()) make_identity(job, job.output_array());
  solve_with_lu(job, matrix_of(lu), matrix_of(pivots), false, x);
  return finish_inspecting(job);
}

Eigensystem diagonalise(const Call& call, const SyevOptions& options) {
  BlasJob job(call, options);
  job.require_square(0);
  require_countable_workspace(job);
  const Array& a = job.operand(0);
  const std::int64_t n = a.shape()[0];
  job.describe({"ssyev", "dsyev", "cheev", "zheev"}, {no_size, n, no_size});
  const Array& values = job.prepare_plain(part_dtype(a.dtype()), {n});
  require_finite(job, 0, options.uplo);
  const Array work = working_copy(job, job.execution.resident(a), n);
  require_converged(job, take_step(job, {.step = LapackStep::syevd,
                                         .region = {matrix_of(work), options.uplo},
                                         .numbers = matrix_of(values),
                                         .vectors = options.vectors}));
  const Array vectors = options.vectors ? deliver(job, work) : Array();
  return {finish_inspecting(job), vectors};
}

}  // namespace

Array potrf(const Array& a, const PotrfOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.potrf"), site, {a}}, options);
  job.require_square(0);
  job.describe({"spotrf", "dpotrf", "cpotrf", "zpotrf"}, {no_size, a.shape()[0], no_size});
  job.prepare(a.shape());
  const LapackPlan plan{LapackStep::potrf, {job.output(a), options.uplo}};
  const std::int64_t info = a.size() == 0 ? 0 : job.run(plan);
  if (info == 0) return job.finish();
  job.fail(
      info,
      fmt::format(
          "the matrix is not positive definite: its leading minor of order {} is not positive, or is NaN.\n"
          "Look for a NaN in it (OPX_MODE=nan_panic finds the source), or for a row that depends on earlier "
          "ones.",
          info));
}

Array potrs(const Array& factor, const Array& b, const PotrsOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.potrs"), site, {factor, b}}, options);
  job.require_beside(1, Side::left);
  job.describe({"spotrs", "dpotrs", "cpotrs", "zpotrs"}, {b.shape()[0], matrix_of(b).columns, no_size});
  job.prepare(b.shape());
  require_solvable(job, options.uplo);
  const Matrix adjoint = job.input(factor, {.transposed = true, .conjugated = true});
  Matrix plain = adjoint.transposed();
  plain.conjugated = false;
  const Matrix x = job.output(b);
  const bool lower = options.uplo == Uplo::lower;
  solve_triangle(job, lower ? plain : adjoint, Uplo::lower, false, x);
  solve_triangle(job, lower ? adjoint : plain, Uplo::upper, false, x);
  return finish_inspecting(job);
}

Lu getrf(const Array& a, const GetrfOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.getrf"), site, {a}}, options);
  job.require_matrix(0);
  job.describe({"sgetrf", "dgetrf", "cgetrf", "zgetrf"}, {a.shape()[0], a.shape()[1], no_size});
  job.prepare(a.shape(), {.column_major = true});
  require_finite(job, 0);
  const Array pivots = job.execution.temporary(DType::i64, {std::min(a.shape()[0], a.shape()[1])}, Order::c);
  const Matrix lu = job.output(a);
  const std::int64_t zero_pivot = take_step(job, {LapackStep::getrf, {lu}, matrix_of(pivots)});
  // In a matrix of another shape, it says nothing of the rank.
  if (lu.rows == lu.columns) require_regular(job, zero_pivot);
  require_no_overflow(job, lu);
  return {job.finish(), pivots};
}

Array getrs(const Array& lu, const Array& pivots, const Array& b, const GetrsOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.getrs"), site, {lu, pivots, b}}, options);
  job.require_beside(2, Side::left);
  if (pivots.shape() != Dims{lu.shape()[0]}) {
    job.call().refuse<ShapeError>("pivots is {}, but must be [{}]. Pass those that getrf gave.",
                                  to_string(pivots.shape()), lu.shape()[0]);
  }
  job.describe({"sgetrs", "dgetrs", "cgetrs", "zgetrs"}, {b.shape()[0], matrix_of(b).columns, no_size});
  job.prepare(b.shape());
  require_pivots(job, pivots);
  require_solvable(job, {});
  const Matrix factors = job.input(lu, {options.trans, options.conjugate});
  const Matrix swaps = job.input(pivots);
  solve_with_lu(job, factors, swaps, options.trans, job.output(b));
  return finish_inspecting(job);
}

Array solve(const Array& a, const Array& b, const SolveOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.solve"), site, {a, b}}, options);
  job.require_beside(1, Side::left);
  return factorise_and_solve(job, b);
}

Array inverse(const Array& a, const SolveOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.inverse"), site, {a}}, options);
  job.require_square(0);
  return factorise_and_solve(job, {});
}

Qr geqrf(const Array& a, const GeqrfOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.geqrf"), site, {a}}, options);
  job.require_matrix(0);
  const std::int64_t m = a.shape()[0];
  const std::int64_t n = a.shape()[1];
  const std::int64_t inner = options.full ? m : std::min(m, n);
  job.describe({"sgeqrf", "dgeqrf", "cgeqrf", "zgeqrf"}, {m, n, no_size});
  const Array& r = job.prepare_plain(a.dtype(), {inner, n});
  require_finite(job, 0);
  const Array work = working_copy(job, job.execution.resident(a), std::max(inner, n));
  const Array q = corner(work, m, inner);
  if (a.size() == 0) {
    make_identity(job, q);
  } else {
    const Array scales = column_major(job, {std::min(m, n)});
    take_step(job, {LapackStep::geqrf, {matrix_of(corner(work, m, n))}, matrix_of(scales)});
    job.execution.copy(corner(work, inner, n), r);
    take_step(job, {LapackStep::clear, {matrix_of(r), Uplo::lower, true}});
    take_step(job, {LapackStep::orgqr, {matrix_of(q)}, matrix_of(scales)});
  }
  return {deliver(job, q, inner >= n), finish_inspecting(job)};
}

Svd gesvd(const Array& a, const GesvdOptions& options, Site site) {
  BlasJob job({&row(lapack_rows, "linalg.gesvd"), site, {a}}, options);
  job.require_matrix(0);
  require_countable_workspace(job);
  job.describe({"sgesvd", "dgesvd", "cgesvd", "zgesvd"}, {a.shape()[0], a.shape()[1], no_size});
  // cuSOLVER takes only tall matrices. The transpose has the same factors, transposed and in reverse.
  const bool turns = a.shape()[0] == a.shape()[1] ? a.order() == Order::c : a.shape()[0] < a.shape()[1];
  const std::int64_t m = a.shape()[turns ? 1 : 0];
  const std::int64_t n = a.shape()[turns ? 0 : 1];
  const Array& s = job.prepare_plain(part_dtype(a.dtype()), {n});
  require_finite(job, 0);
  const Array resident = job.execution.resident(a);
  const Array tall = turns ? turned(resident) : resident;
  const Array work = working_copy(job, tall, n);
  LapackPlan plan{.step = LapackStep::gesvd,
                  .region = {matrix_of(work)},
                  .numbers = matrix_of(s),
                  .vectors = options.vectors};
  if (!options.vectors) {
    require_converged(job, take_step(job, plan));
    return {{}, finish_inspecting(job), {}};
  }
  const Array left = column_major(job, {m, options.full ? m : n});
  const Array right = column_major(job, {n, n});
  plan.u = matrix_of(left);
  plan.vt = matrix_of(right);
  if (n == 0) make_identity(job, left);
  plan.divides = is_cpu(job.execution.device());
  std::int64_t info = take_step(job, plan);
  if (info != 0 && plan.divides) {
    plan.divides = false;
    job.execution.copy(tall, work);
    info = take_step(job, plan);
  }
  require_converged(job, info);
  const Array u = deliver(job, turns ? turned(right) : left);
  const Array vt = deliver(job, turns ? turned(left) : right);
  return {u, finish_inspecting(job), vt};
}

Eigensystem syev(const Array& a, const SyevOptions& options, Site site) {
  return diagonalise({&row(lapack_rows, "linalg.syev"), site, {a}}, options);
}

Eigensystem heev(const Array& a, const SyevOptions& options, Site site) {
  return diagonalise({&row(lapack_rows, "linalg.heev"), site, {a}}, options);
}

}  // namespace opx::linalg
