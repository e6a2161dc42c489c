#include "linalg/triangles.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "executioner/movement.hpp"

namespace opx::linalg {
namespace {

/// Spares a real number the slow `hypot`.
double modulus_of(std::complex<double> value) {
  return value.imag() == 0 ? std::abs(value.real()) : std::abs(value);
}

}  // namespace

Triangles Triangles::of_cholesky(const Matrix& adjoint, Uplo uplo) {
  Matrix plain = adjoint.transposed();
  plain.conjugated = false;
  Triangles made;
  made.lower_ = {uplo == Uplo::lower ? plain : adjoint, Uplo::lower};
  made.upper_ = {uplo == Uplo::lower ? adjoint : plain, Uplo::upper};
  return made;
}

Triangles Triangles::of_lu(const Matrix& lu, const Matrix& pivots, bool transposed) {
  Triangles made;
  made.lower_ = {lu, Uplo::lower, !transposed};
  made.upper_ = {lu, Uplo::upper, transposed};
  made.pivots_ = pivots;
  made.swaps_last_ = transposed;
  return made;
}

void Triangles::solve(BlasJob& job, const Matrix& x, Order order) const {
  if (x.rows == 0 || x.columns == 0) return;
  const LapackPlan swaps{
      .step = LapackStep::swap_rows, .region = {x}, .numbers = pivots_, .backwards = swaps_last_};
  if (pivots_.rows > 0 && !swaps_last_) take_step(job, swaps);
  for (const Region& triangle : {lower_, upper_}) {
    job.run(BlasPlan{.routine = Routine::trsm,
                     .a = triangle.matrix,
                     .c = x,
                     .order = order,
                     .uplo = *triangle.triangle,
                     .unit_diagonal = triangle.without_diagonal,
                     .batch = {.items = job.items_of(x)}},
            false);
  }
  if (swaps_last_) take_step(job, swaps);
}

void Triangles::solve(std::span<Wide> x) const {
  const auto swap_row = [&](std::int64_t row) {
    const auto* const pivots = reinterpret_cast<const std::int64_t*>(pivots_.view.buffer->address());
    std::swap(x[row], x[pivots[pivots_.view.offset + row * pivots_.row_stride]]);
  };
  for (std::int64_t row = 0; row < pivots_.rows && !swaps_last_; ++row) swap_row(row);
  substitute(lower_, x);
  substitute(upper_, x);
  for (std::int64_t row = pivots_.rows - 1; row >= 0 && swaps_last_; --row) swap_row(row);
}

// This is one step of Hager's method, which finds the greatest column of the inverse. One is enough, since
// the inverse of a nearly singular matrix is close to a matrix of low rank.
double estimate_rcond(BlasJob& job, const Array& lu, const Matrix& pivots, const ColumnSums& sums,
                      double limit) {
  const Matrix factors = matrix_of(lu);
  const std::int64_t n = factors.rows;
  const std::int64_t items = items_in(lu);
  Array host = host_array(job, shape_like(lu, n, 1));
  // `fill(x, norm)` writes an item's right-hand side, multiplied by its norm so that the solution has the
  // size of the condition number. The lambda returns the greatest sum of a solution's magnitudes.
  const auto solve = [&](bool transposed, const auto& fill) {
    Matrix all = matrix_of(host);
    for (std::int64_t item = 0; item < items; ++item)
      fill(all.item(item), items > 1 ? sums.norm(item) : sums.greatest);
    const Array resident = to_device(job, host);
    Triangles::of_lu(transposed ? factors.transposed() : factors, pivots, transposed)
        .solve(job, matrix_of(resident), Order::f);
    if (!is_cpu(job.execution.device())) all = matrix_of(host = host_copy(job.execution, resident));
    double greatest = 0;
    for (std::int64_t item = 0; item < items && std::isfinite(greatest); ++item) {
      const Matrix x = all.item(item);
      double total = 0;
      for (std::int64_t i = 0; i < n; ++i) total += modulus_of(read_element(x, i, 0));
      greatest = std::max(total, greatest);
    }
    return greatest;
  };

  // A regular start, such as all ones, would be orthogonal to the null vectors of many real matrices.
  const double growth = solve(false, [&](const Matrix& x, double norm) {
    std::minstd_rand draws(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a matrix always gets one verdict.
    for (std::int64_t i = 0; i < n; ++i) {
      const double draw = 2.0 * static_cast<double>(draws()) / std::minstd_rand::max() - 1;
      write_element(x, i, 0, norm * (draw / static_cast<double>(n)));
    }
  });
  if (!std::isfinite(growth)) return 0;
  // The start would have to miss the worst direction by this factor for such a matrix to be singular.
  constexpr double margin = 1e7;
  if (growth * static_cast<double>(n) * margin * limit < 1) return std::min(1 / growth, 1.0);

  const double total = solve(true, [&](const Matrix& x, double norm) {
    for (std::int64_t i = 0; i < n; ++i) {
      const std::complex<double> value = read_element(x, i, 0);
      write_element(x, i, 0, norm * (value == 0.0 ? 1.0 : std::conj(value) / modulus_of(value)));
    }
  });
  const double condition = solve(false, [&](const Matrix& x, double norm) {
    std::int64_t column = 0;
    for (std::int64_t i = 1; i < n; ++i) {
      if (magnitude_of(read_element(x, i, 0)) > magnitude_of(read_element(x, column, 0))) column = i;
    }
    for (std::int64_t i = 0; i < n; ++i) write_element(x, i, 0, i == column ? norm : 0);
  });
  return std::isfinite(total) && std::isfinite(condition) ? 1 / std::max(condition, growth) : 0;
}

}  // namespace opx::linalg
