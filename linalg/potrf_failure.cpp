#include "linalg/potrf_failure.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "backends/wide_matrix.hpp"
#include "executioner/movement.hpp"
#include "linalg/lapack_steps.hpp"
#include "linalg/pivots.hpp"

namespace opx::linalg {
namespace {

/// Rebuilds the leading minor's lower triangle from the unfinished factor and the pivot that LAPACK left.
Array multiply_out(BlasJob& job, const Array& lower, std::int64_t order) {
  const Array copy = column_major(job, {order, order});
  job.execution.copy(corner(lower, order, order), copy);
  const Matrix factor = matrix_of(copy);
  const std::int64_t last = order - 1;
  const double pivot = read_element(factor, last, last).real();
  take_step(job, {LapackStep::clear, {factor, Uplo::upper, true}});
  write_element(factor, last, last, 0);
  Array minor = column_major(job, {order, order});
  const Matrix product = matrix_of(minor);
  const Routine routine = dtypes::complexes.has(copy.dtype()) ? Routine::herk : Routine::syrk;
  job.run(BlasPlan{.routine = routine, .a = factor, .c = product, .mirror = true}, false);
  write_element(product, last, last, read_element(product, last, last) + pivot);
  return minor;
}

double pivot_of(BlasJob& job, const Array& lower, std::int64_t order, double on_diagonal) {
  const Array host = host_copy(job.execution, stretch_of(corner(lower, order, order), 0, order - 1, 1));
  const Matrix row = matrix_of(host);
  if (is_cpu(job.execution.device())) return read_element(row, 0, order - 1).real();
  // cuSOLVER doesn't promise to leave the failed pivot on the diagonal.
  double pivot = on_diagonal;
  for (std::int64_t column = 0; column + 1 < order; ++column)
    pivot -= std::norm(read_element(row, 0, column));
  return std::min(pivot, 0.0);
}

bool factors_with_jitter(BlasJob& job, const Array& a, const Matrix& diagonal, double jitter,
                         std::optional<double> rcond) {
  const Array raised = host_array(job, {diagonal.rows, 1});
  for (std::int64_t i = 0; i < diagonal.rows; ++i)
    write_element(matrix_of(raised), i, 0, read_element(diagonal, i, 0).real() + jitter);
  const Array work = column_major(job, {diagonal.rows, diagonal.rows});
  job.execution.copy(a, work);
  job.execution.copy(to_device(job, raised), diagonal_of(work));
  return factorise_cholesky(job, work, Uplo::lower, rcond, false) == 0;
}

/// Returns a power of ten that fixes the diagonal with a margin, if rounding can explain the failure. The
/// failed pivot is no guide: after small pivots, it may be far below the least eigenvalue.
std::optional<double> jitter_for(BlasJob& job, const Array& a, const Matrix& diagonal, double size,
                                 std::optional<double> rcond) {
  const double rounding = std::max(FloatRange(a.dtype()).epsilon, rcond.value_or(0)) * (size > 0 ? size : 1);
  const double most = rounding * std::max(100.0, 10 * static_cast<double>(diagonal.rows));
  std::optional<double> enough;
  for (auto power = static_cast<int>(std::ceil(std::log10(std::max(most, 1e-307))));; --power) {
    const double jitter = std::pow(10.0, power);
    if (jitter <= rounding || !factors_with_jitter(job, a, diagonal, jitter, rcond)) return enough;
    enough = 10 * jitter;
  }
}

}  // namespace

void explain_potrf_failure(BlasJob& job, const Array& a, Uplo uplo, std::int64_t order,
                           std::optional<double> rcond) {
  const auto as_lower = [&](const Array& matrix) {
    return uplo == Uplo::lower ? matrix : matrix.transpose();
  };
  const Array factor = as_lower(job.output_array());
  const Array matrix = a.has_value() ? as_lower(a) : multiply_out(job, factor, order);
  const std::string failure =
      fmt::format("the matrix is not positive definite: its leading minor of order {} fails", order);

  if (const std::int64_t found =
          take_step(job, {LapackStep::find_non_finite, {matrix_of(matrix), Uplo::lower}})) {
    Dims index = unravel(found - 1, matrix.shape());
    if (uplo == Uplo::upper) std::swap(index[0], index[1]);
    job.fail(
        order,
        fmt::format("{}, and {} is NaN or infinite.\nOPX_MODE=any_panic finds the op that made it.", failure,
                    a.has_value() ? fmt::format("a{}", to_string(job.index_in(0, index[0], index[1])))
                                  : "an element of that minor"));
  }

  const Array host = host_copy(job.execution, diagonal_of(matrix));
  const Matrix diagonal = matrix_of(host);
  double size = 0;
  for (std::int64_t i = 0; i < diagonal.rows; ++i)
    size = std::max(size, std::abs(read_element(diagonal, i, 0).real()));
  const std::string facts =
      fmt::format("{}, with a pivot of {:.2g} beside a diagonal of up to {:.2g}", failure,
                  pivot_of(job, factor, order, read_element(diagonal, order - 1, 0).real()), size);
  if (std::optional<double> jitter = jitter_for(job, matrix, diagonal, size, rcond)) {
    if (!a.has_value()) {
      // Only the minor has been tried, and the rounding errors of the whole matrix grow with its order.
      const double of_whole =
          10 * FloatRange(factor.dtype()).epsilon * static_cast<double>(factor.shape()[0]) * size;
      if (of_whole > *jitter) jitter = std::pow(10.0, std::ceil(std::log10(of_whole)));
    }
    const char* const first =
        may_overlap(job.resident(0), factor) ? "Make a again, since the factor has overwritten it. " : "";
    job.fail(order,
             fmt::format("{0}. It is singular to within rounding.\n{1}Add a jitter of {2:.0e} to the "
                         "diagonal, as with a.diagonal() += {2:.0e}, or "
                         "remove the rows and columns that depend on earlier ones. lstsq and pinv "
                         "take the matrix as it is.",
                         facts, first, *jitter),
             *jitter);
  }
  job.fail(
      order,
      fmt::format("{}. It is indefinite: it has a negative eigenvalue that is no small error.\nCheck how it "
                  "was made, and that uplo names the right triangle. {} shows the eigenvalues, and solve "
                  "takes such a matrix.",
                  facts, dtypes::complexes.has(matrix.dtype()) ? "heev" : "syev"));
}

}  // namespace opx::linalg
