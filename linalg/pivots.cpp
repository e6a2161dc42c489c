#include "linalg/pivots.hpp"

#include <cmath>

#include "backends/wide_matrix.hpp"
#include "executioner/movement.hpp"

namespace opx::linalg {
namespace {

/// Returns the least ratio of a pivot to its terms that isn't rounding error. The elements bring a few
/// rounding errors of their own, and those of the earlier steps partly cancel.
double least_share(DType dtype, std::int64_t step, std::optional<double> rcond) {
  return rcond.value_or((8 + std::sqrt(step)) * FloatRange(dtype).epsilon);
}

}  // namespace

std::optional<double> checked_rcond(const BlasJob& job, const std::optional<Scalar>& rcond) {
  if (!rcond) return std::nullopt;
  const auto limit = job.call().constant(*rcond, DType::f64, "rcond").as<double>();
  if (limit >= 0 && limit <= 1) return limit;
  job.call().refuse<ConfigError>(
      "rcond is {}, but must lie from 0 to 1. With 0, only an exact 0 counts as singular.",
      to_string(*rcond));
}

std::int64_t factorise_cholesky(BlasJob& job, const Array& matrix, Uplo uplo, std::optional<double> rcond,
                                bool watched) {
  if (matrix.size() == 0) return 0;
  const std::int64_t items = items_in(matrix);
  const auto factorise = [&] {
    const std::int64_t failed = job.run(
        LapackPlan{.step = LapackStep::potrf, .region = {matrix_of(matrix), uplo}, .items = items}, watched);
    if (failed != 0) job.isolate();
    return failed;
  };
  if (rcond == 0) return factorise();
  const std::int64_t n = matrix.shape()[-1];
  const Array diagonal = diagonal_of(matrix);
  // On a GPU, one array holds the diagonal from before and after, so that both are downloaded at once.
  const bool on_cpu = is_cpu(job.execution.device());
  Array kept = column_major(job, shape_like(matrix, n, on_cpu ? 1 : 2));
  job.execution.copy(diagonal, kept);
  if (const std::int64_t failed = factorise()) return failed;
  if (!on_cpu) {
    job.execution.copy(diagonal, stretch_of(kept, kept.shape().size() - 1, 1, 1));
    kept = host_copy(job.execution, kept);
  }
  const Matrix before = matrix_of(kept);
  const Matrix after = on_cpu ? matrix_of(matrix).diagonal() : before;
  for (std::int64_t i = 1; i < n; ++i) {
    const double least_ratio = std::sqrt(least_share(matrix.dtype(), i, rcond));
    for (std::int64_t item = 0; item < items; ++item) {
      const double root = read_element(after.item(item), i, after.columns - 1).real();
      if (!(root < least_ratio * std::sqrt(read_element(before.item(item), i, 0).real()))) continue;
      job.isolate();
      fill_unchecked(job.execution, stretch_of(diagonal, 0, i, 1), root * root);
      return i + 1;
    }
  }
  return 0;
}

void require_significant_pivots(BlasJob& job, const Array& lu, const ColumnSums& sums,
                                std::optional<double> rcond) {
  if (rcond == 0 || lu.size() == 0) return;
  // Partial pivoting seldom lets the factors grow by more than this, so most pivots need no closer look.
  constexpr double growth = 64;
  const HostDiagonals diagonals(job, lu);
  Array host;
  for (std::int64_t i = 1; i < diagonals.all.rows; ++i) {
    const double share = least_share(lu.dtype(), i, rcond);
    for (std::int64_t item = 0, items = items_in(lu); item < items; ++item) {
      const double pivot = magnitude_of(read_element(diagonals.all.item(item), i, 0));
      if (pivot > share * growth * sums.greatest || (items > 1 && pivot > share * growth * sums.norm(item)))
        continue;
      if (!host.has_value()) host = seen_from_host(job, lu);
      const Matrix factors = matrix_of(host).item(item);
      double least = 0;
      for (std::int64_t k = 0; k < i; ++k)
        least +=
            share * magnitude_of(read_element(factors, i, k)) * magnitude_of(read_element(factors, k, i));
      if (pivot >= least) continue;
      job.fail(i + 1,
               fmt::format("the matrix is numerically singular: its pivot {}, counted from 1, is {:.1e}, "
                           "and anything below {:.1e} may be a rounding error.\nLook for a row or column "
                           "that depends on others; lstsq and pinv take such a matrix. The option rcond = 0 "
                           "turns this test off.",
                           i + 1, pivot, least));
    }
  }
}

}  // namespace opx::linalg
