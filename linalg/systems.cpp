#include "linalg/systems.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "executioner/movement.hpp"
#include "linalg/equilibration.hpp"
#include "linalg/lapack_steps.hpp"
#include "linalg/pivots.hpp"
#include "linalg/plain_system.hpp"
#include "linalg/rows.hpp"
#include "linalg/small_calls.hpp"
#include "linalg/triangles.hpp"

namespace opx::linalg {
namespace {

constexpr std::array system_rows{
    library_routine({.name = "linalg.potrs",
                     .operands = {"factor", "b"},
                     .by_name = calling<potrs>,
                     .summary = "Solves a system, given its Cholesky factor",
                     .flops = flops::getrs,
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.getrs",
                     .operands = {"lu", "pivots", "b"},
                     .own_dtype_mask = 0b010,
                     .own_dtypes = {DType::i64},
                     .by_name = calling<getrs>,
                     .summary = "Solves a system, given its LU factors",
                     .flops = flops::getrs,
                     .sharding = Sharding::by_item,
                     .items = {.ranks = {2, 1, 2}}}),
    library_routine({.name = "linalg.solve",
                     .operands = {"a", "b"},
                     .takes_mixed_orders = true,
                     .by_name = calling<solve>,
                     .summary = "Solves a * x = b",
                     .flops = flops::gesv,
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.inverse",
                     .operands = {"a"},
                     .by_name = calling<inverse>,
                     .summary = "The inverse of a square matrix",
                     .flops = flops::gesv,
                     .sharding = Sharding::by_item}),
};

const OpFamily system_family(system_rows);

void require_pivots(BlasJob& job, const Array& pivots) {
  const Intervals outside{{0, pivots.shape()[-1] - 1}, true};
  if (job.execution.count(pivots, outside) == 0) return;
  job.call().refuse<ShapeError>(
      "pivots must lie from 0 to {}. Pass those that getrf gave: they count from 0.", pivots.shape()[-1] - 1);
}

/// Checks the operands of potrs and getrs, and returns whether BLAS can solve within the dtype's range.
bool check_factor_and_sides(BlasJob& job, std::optional<Uplo> triangle) {
  require_finite(job, 0, triangle);
  const bool sides_are_safe = finite_column_sums(job, job.call().op->operand_count() - 1).are_safe;
  const Array factor = job.resident(0);
  if (has_safe_diagonal(job, factor)) return sides_are_safe;
  require_regular(job, take_step(job, {LapackStep::find_zero, {matrix_of(factor).diagonal()}}));
  return false;
}

/// The slow paths, which start here, take one item at a time.
Array operand_on_host(BlasJob& job, std::size_t place) {
  job.isolate();
  return host_copy(job.execution, job.resident(place));
}

/// Replaces each column of x, in host memory, by its solution. If `scaling` isn't null, the triangles are
/// those of the scaled matrix.
void solve_wide(const Triangles& triangles, const Matrix& x, const Scaling* scaling = nullptr) {
  const DefaultLongDoubleMode float_mode;
  std::vector<Wide> values(static_cast<std::size_t>(x.rows));
  for (std::int64_t column = 0; column < x.columns; ++column) {
    for (std::int64_t i = 0; i < x.rows; ++i)
      values[i] = times_power_of_two(read_element(x, i, column), scaling != nullptr ? scaling->rows[i] : 0);
    triangles.solve(values);
    for (std::int64_t i = 0; i < x.rows; ++i)
      write_element(x, i, column,
                    times_power_of_two(values[i], scaling != nullptr ? scaling->columns[i] : 0));
  }
}

void write_result(BlasJob& job, const Array& host) { job.output(to_device(job, host)); }

/// The LU factors of finite square matrices, and the worst of their estimated conditions.
struct LuFactors {
  /// The condition isn't estimated if `limit` is 0.
  LuFactors(BlasJob& job, const Array& a, const ColumnSums& sums, double limit)
      : lu(working_copy(job, a, a.shape()[-1])),
        pivots(job.execution.temporary(DType::i64, shape_like(a, a.shape()[-1], 1), Order::c)),
        zero_pivot(take_step(job, {LapackStep::getrf, {matrix_of(lu)}, matrix_of(pivots)})),
        are_usable(zero_pivot == 0 && take_step(job, {LapackStep::find_non_finite, {matrix_of(lu)}}) == 0) {
    if (are_usable)
      rcond = limit > 0 && a.size() > 0 ? estimate_rcond(job, lu, matrix_of(pivots), sums, limit) : 1;
  }

  [[nodiscard]] Triangles triangles() const { return Triangles::of_lu(matrix_of(lu), matrix_of(pivots)); }

  Array lu;
  Array pivots;
  std::int64_t zero_pivot;
  bool are_usable;
  double rcond = 0;
};

[[noreturn]] void refuse_ill_conditioned(BlasJob& job, double rcond, double limit) {
  job.fail(job.operand(0).shape()[0] + 1,
           fmt::format(
               "the matrix is numerically singular: its reciprocal condition number is about {:.1e}, even "
               "with its rows and columns scaled, and the limit rcond is {:.1e}.\nLook for a row or column "
               "that depends on others; lstsq and pinv take such a matrix. Or add a little to the diagonal, "
               "or use a "
               "wider dtype. The option rcond = 0 turns this test off.",
               rcond, limit));
}

/// Solves a system that is ill conditioned as given, or has values near the ends of the range. `plain` holds
/// the factors of the unscaled matrix, if that was tried.
void scale_and_solve(BlasJob& job, bool inverts, double limit, const std::optional<LuFactors>& plain) {
  const DefaultLongDoubleMode float_mode;
  const FloatRange range(job.execution.dtype());
  const Array host_a = operand_on_host(job, 0);
  const Scaling scaling = equilibrate(matrix_of(host_a));
  const Array a = to_device(job, host_a);
  // The scaled matrix may pivot differently, which can turn a pivot of 0 into one of rounding error.
  const std::int64_t zero_pivot = plain ? plain->zero_pivot : 0;
  if (zero_pivot != 0) limit = std::max(limit, range.epsilon);
  const LuFactors factors(job, a, column_sums(job, a), limit);
  if (!factors.are_usable || factors.rcond < limit) {
    require_regular(job, zero_pivot);
    const double rcond = std::max(factors.rcond, plain && limit > 0 ? plain->rcond : 0);
    if (rcond == 0) {
      require_regular(job, factors.zero_pivot);
      require_no_overflow(job, matrix_of(factors.lu));
    }
    refuse_ill_conditioned(job, rcond, limit);
  }

  Array host_x = inverts ? host_array(job, a.shape()) : operand_on_host(job, 1);
  const Matrix sides = matrix_of(host_x);
  bool sides_are_safe = true;
  for_each_element({sides}, [&](std::int64_t row, std::int64_t column) {
    if (inverts) write_element(sides, row, column, row == column ? 1 : 0);
    const Wide scaled = times_power_of_two(read_element(sides, row, column), scaling.rows[row]);
    sides_are_safe = sides_are_safe && range.is_safe(magnitude_of(scaled));
  });
  if (!sides_are_safe) {
    const Array lu = host_copy(job.execution, factors.lu);
    const Array pivots = host_copy(job.execution, factors.pivots);
    solve_wide(Triangles::of_lu(matrix_of(lu), matrix_of(pivots)), sides, &scaling);
    return write_result(job, host_x);
  }
  scale_elements({sides}, [&](std::int64_t row, std::int64_t /*column*/) { return scaling.rows[row]; });
  const Array x = to_device(job, host_x);
  factors.triangles().solve(job, matrix_of(x), Order::c);
  host_x = host_copy(job.execution, x);
  scale_elements({matrix_of(host_x)},
                 [&](std::int64_t row, std::int64_t /*column*/) { return scaling.columns[row]; });
  write_result(job, host_x);
}

/// Solves one run of a potrs.
[[gnu::noinline]] void solve_by_factor(BlasJob& run, Uplo uplo) {
  if (check_factor_and_sides(run, uplo) || run.operand(1).size() == 0) {
    const Matrix adjoint = run.input(run.operand(0), {.transposed = true, .conjugated = true});
    return Triangles::of_cholesky(adjoint, uplo).solve(run, run.output(run.operand(1)), run.order());
  }
  const Array host_factor = operand_on_host(run, 0);
  const Array x = operand_on_host(run, 1);
  Matrix adjoint = matrix_of(host_factor).transposed();
  adjoint.conjugated = true;
  solve_wide(Triangles::of_cholesky(adjoint, uplo), matrix_of(x));
  write_result(run, x);
}

/// Records the call, and prepares a result whose items have the shape of the last operand's.
void prepare_solutions(BlasJob& job, const BatchAxes& batch, const Names& names) {
  const std::size_t place = job.call().op->operand_count() - 1;
  const Dims& shape = layout_of(job.operand(place)).shape;
  job.describe(names, {shape[shape.size() > 1 ? -2 : -1], shape.size() > 1 ? shape[-1] : 1, no_size});
  batch.prepare_like(place);
}

/// Inverts the first operand if there is no second.
void solve_systems(BlasJob& job, const SolveOptions& options) {
  const BatchAxes batch(job);
  const std::optional<double> rcond = checked_rcond(job, options.rcond);
  static constexpr Names names{"sgesv", "dgesv", "cgesv", "zgesv"};
  prepare_solutions(job, batch, names);
  const bool inverts = job.call().op->operand_count() == 1;
  const SystemCall system{.routine = inverts ? cpu::SmallRoutine::inverse : cpu::SmallRoutine::solve,
                          .rcond = rcond.value_or(0)};
  if (solve_each_run(batch, system, [&](BlasJob& run) { factorise_and_solve(run, rcond); }))
    inspect_result(job);
}

}  // namespace

void factorise_and_solve(BlasJob& job, std::optional<double> rcond) {
  const bool inverts = job.call().op->operand_count() == 1;
  const double limit = rcond.value_or(FloatRange(job.execution.dtype()).epsilon);
  const ColumnSums sums = finite_column_sums(job, 0);
  const bool sides_are_safe = inverts || finite_column_sums(job, 1).are_safe;
  std::optional<LuFactors> plain;
  if (sums.are_safe) plain.emplace(job, job.resident(0), sums, limit);
  if (!plain || !plain->are_usable || plain->rcond < limit || !sides_are_safe ||
      (limit == 0 && !has_safe_diagonal(job, plain->lu)))
    return scale_and_solve(job, inverts, limit, plain);
  const Matrix x = job.output(inverts ? Array() : job.operand(1));
  if (inverts) make_identity(job, job.output_array());
  plain->triangles().solve(job, x, job.order());
}

[[gnu::hot]] Array potrs(const Array& factor, const Array& b, const PotrsOptions& options, Site site) {
  static constexpr Names names{"spotrs", "dpotrs", "cpotrs", "zpotrs"};
  const Call call{&row(system_rows, "linalg.potrs"), site, {factor, b}};
  return dispatch_system<potrs>(
      call, options, {cpu::SmallRoutine::potrs, options.uplo == Uplo::upper}, [&](BlasJob& job) {
        job.require_beside(1, Side::left, Batched::yes);
        const BatchAxes batch(job);
        prepare_solutions(job, batch, names);
        const SystemCall system{.routine = cpu::SmallRoutine::potrs,
                                .transposes_a = options.uplo == Uplo::upper};
        if (solve_each_run(batch, system, [&](BlasJob& run) { solve_by_factor(run, options.uplo); }))
          inspect_result(job);
      });
}

Array getrs(const Array& lu, const Array& pivots, const Array& b, const GetrsOptions& options, Site site) {
  return dispatch_routine(
      {&row(system_rows, "linalg.getrs"), site, {lu, pivots, b}}, options, [&](BlasJob& job) {
        job.require_beside(2, Side::left, Batched::yes);
        Dims of_pivots;
        for (std::size_t axis = 0; axis + 1 < lu.shape().size(); ++axis)
          of_pivots.push_back(lu.shape()[axis]);
        if (pivots.shape() != of_pivots) {
          job.call().refuse<ShapeError>("pivots is {}, but must be {}. Pass those that getrf gave.",
                                        to_string(pivots.shape()), to_string(of_pivots));
        }
        const BatchAxes batch(job, 1);
        prepare_solutions(job, batch, {"sgetrs", "dgetrs", "cgetrs", "zgetrs"});
        require_pivots(job, pivots);
        batch.for_each_run([&](BlasJob& run) {
          if (check_factor_and_sides(run, {}) || b.size() == 0) {
            const Matrix factors = run.input(run.operand(0), {options.trans, options.conjugate});
            const Matrix swaps = run.input(run.operand(1));
            return Triangles::of_lu(factors, swaps, options.trans)
                .solve(run, run.output(run.operand(2)), run.order());
          }
          const Array host_lu = operand_on_host(run, 0);
          const Array swaps = operand_on_host(run, 1);
          const Array x = operand_on_host(run, 2);
          Matrix factors = matrix_of(options.trans ? host_lu.transpose() : host_lu);
          factors.conjugated = options.conjugate;
          solve_wide(Triangles::of_lu(factors, matrix_of(swaps), options.trans), matrix_of(x));
          write_result(run, x);
        });
        inspect_result(job);
      });
}

[[gnu::hot]] Array solve(const Array& a, const Array& b, const SolveOptions& options, Site site) {
  const Call call{&row(system_rows, "linalg.solve"), site, {a, b}};
  return dispatch_system<solve>(call, options, {cpu::SmallRoutine::solve, false, !options.rcond},
                                [&](BlasJob& job) {
                                  job.require_beside(1, Side::left, Batched::yes);
                                  solve_systems(job, options);
                                });
}

[[gnu::hot]] Array inverse(const Array& a, const SolveOptions& options, Site site) {
  const Call call{&row(system_rows, "linalg.inverse"), site, {a}};
  return dispatch_system<inverse>(call, options, {cpu::SmallRoutine::inverse, false, !options.rcond},
                                  [&](BlasJob& job) {
                                    job.require_square(0, Batched::yes);
                                    solve_systems(job, options);
                                  });
}

}  // namespace opx::linalg
