// lstsq, pinv and matrix_rank take a matrix's small singular values for zeros. Like NumPy's, they compute in
// double precision.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "backends/formula_id.hpp"
#include "backends/wide_matrix.hpp"
#include "executioner/movement.hpp"
#include "linalg/normalised.hpp"
#include "linalg/pivots.hpp"
#include "linalg/rows.hpp"
#include "linalg/svd.hpp"

namespace opx::linalg {
namespace {

constexpr std::array least_squares_rows{
    library_routine({.name = "linalg.lstsq",
                     .operands = {"a", "b"},
                     .takes_mixed_orders = true,
                     .by_name = calling<lstsq>,
                     .summary = "The shortest x that minimises the length of b - a * x",
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.pinv",
                     .operands = {"a"},
                     .by_name = calling<pinv>,
                     .summary = "The pseudo-inverse of any matrix",
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.matrix_rank",
                     .operands = {"a"},
                     .by_name = calling<matrix_rank>,
                     .summary = "The number of singular values that are more than rounding errors",
                     .sharding = Sharding::by_item}),
};

const OpFamily least_squares_family(least_squares_rows);

/// LAPACK would itself scale down a matrix whose exponent is much above this.
constexpr int greatest_exponent_for_svd = 450;
/// A sum of products that is bounded by this power of two leaves room for rounding and for complex parts.
constexpr int greatest_exponent_of_sums = 1020;

DType in_double_precision(DType dtype) { return dtypes::complexes.has(dtype) ? DType::c128 : DType::f64; }

void begin_double_svd(BlasJob& job) {
  begin_svd(job);
  const Dims& shape = job.operand(0).shape();
  job.describe({"dgesvd", "dgesvd", "zgesvd", "zgesvd"}, {shape[-2], shape[-1], no_size});
}

/// Returns max(m, n) machine epsilons of the dtype.
double rounding_of_svd(const Array& a, DType dtype) {
  return static_cast<double>(std::max(a.shape()[-2], a.shape()[-1])) * FloatRange(dtype).epsilon;
}

/// The thin SVD of a run's first operand, once that is widened and scaled.
class TruncatedSvd {
 public:
  TruncatedSvd(BlasJob& job, double cutoff, bool vectors)
      : a(job, 0, Over::whole_matrix, {0, greatest_exponent_for_svd},
          in_double_precision(job.execution.dtype())),
        svd(decompose(job, a.matrix(), {.vectors = vectors})),
        job_(job) {
    const Array values = host_copy(job.execution, svd.s);
    const Array counts = host_array(job, shape_like(values, 1, 1), DType::i64);
    const Array flags = host_array(job, counts.shape(), DType::f64);
    const Matrix all = matrix_of(values);
    for (std::int64_t item = 0; item < counts.size(); ++item) {
      const Matrix s = all.item(item);
      std::int64_t rank = 0;
      while (rank < s.rows && read_element(s, rank, 0).real() > cutoff * read_element(s, 0, 0).real()) ++rank;
      reinterpret_cast<std::int64_t*>(state_of(counts).address())[item] = rank;
      write_element(matrix_of(flags).item(item), 0, 0, rank < a.matrix().shape()[-2] ? 1.0 : 0.0);
      if (rank > 0)
        least_exponent_ = std::min(least_exponent_, std::ilogb(read_element(s, rank - 1, 0).real()));
      for (std::int64_t i = rank; i < s.rows; ++i) write_element(s, i, 0, HUGE_VAL);
    }
    ranks = to_device(job, counts);
    if (!vectors) return;
    divisors_ = to_device(job, values);
    leaves_residuals = to_device(job, flags);
  }

  /// Returns the greatest exponent that a vector's length may have, if `divide_rows` is not to overflow.
  [[nodiscard]] int greatest_dividend() const { return greatest_exponent_of_sums + least_exponent_; }

  /// Divides each row by its singular value, or makes it zeros if that doesn't count.
  void divide_rows(const Array& matrix) const {
    const Array parts = parts_of_elements(matrix);
    job_.execution.map_unchecked(mapping_of<formulas::Divide>(), {parts, parts_of_elements(divisors_)},
                                 parts);
  }

  /// Returns the conjugate transpose of u or vt.
  static Matrix adjoint_of(const Array& factor) {
    Matrix adjoint = matrix_of(factor).transposed();
    adjoint.conjugated = dtypes::complexes.has(factor.dtype());
    return adjoint;
  }

  /// Returns a new array of products, in the order that lets BLAS conjugate u and vt.
  [[nodiscard]] Array product(const Matrix& left, const Matrix& right) const {
    const bool by_columns = matrix_of(svd.u).column_major() && matrix_of(svd.vt).column_major();
    const Dims shape = shape_like(job_.output_array(), left.rows, right.columns);
    Array made = by_columns ? column_major(job_, shape, svd.u.dtype())
                            : job_.execution.temporary(svd.u.dtype(), shape, Order::c);
    multiply_items(job_,
                   {.a = left, .b = right, .c = matrix_of(made), .order = by_columns ? Order::f : Order::c});
    return made;
  }

  Normalised a;
  Svd svd;
  /// Each item is a matrix of one element.
  Array ranks;
  /// This has a 0 for each item whose columns span every b, and a 1 for the others.
  Array leaves_residuals;

 private:
  BlasJob& job_;
  /// The singular values, with an Inf for each that doesn't count.
  Array divisors_;
  /// The exponent of the least singular value that counts in any item, or 0 if that is less.
  int least_exponent_ = 0;
};

/// `weights` are the normalised solutions in the basis of the right singular vectors, and are lost.
void write_residuals(BlasJob& job, const TruncatedSvd& factors, const Normalised& b, const Array& weights,
                     const Array& z) {
  if (b.matrix().size() == 0) return fill_unchecked(job.execution, z, 0);
  const Array parts = parts_of_elements(weights);
  job.execution.map_unchecked(mapping_of<formulas::Multiply>(), {parts, parts_of_elements(factors.svd.s)},
                              parts);
  const Array errors =
      column_major(job, shape_like(weights, b.matrix().shape()[-2], b.matrix().shape()[-1]), weights.dtype());
  job.execution.copy(b.matrix(), errors);
  multiply_items(job, {.a = matrix_of(factors.svd.u),
                       .b = matrix_of(weights),
                       .c = matrix_of(errors),
                       .alpha = -1,
                       .beta = 1});
  const Array lengths = reduce_parts(job, Reduction::norm2, errors, Over::each_column);
  // The rounding errors of an exact fit could overflow when they are squared.
  job.execution.map_unchecked(mapping_of<formulas::Multiply>(), {lengths, factors.leaves_residuals}, lengths);
  const Array as_row = transposed_items(lengths);
  scale_by_powers(job, as_row, as_row, Over::each_column,
                  [&](std::int64_t item, std::int64_t column) { return b.exponent(item, column); });
  job.execution.map_unchecked(mapping_of<formulas::Multiply>(), {lengths, lengths}, lengths);
  job.execution.copy(lengths, z);
}

/// `further` holds the run's parts of the results other than x.
void fit_least_squares(BlasJob& job, double cutoff, const LeastSquares& further) {
  const TruncatedSvd factors(job, cutoff, true);
  // b is scaled as high as is safe, which leaves the most range for its small elements.
  const auto rows = static_cast<std::uint64_t>(job.operand(0).shape()[-2]);
  const int highest = factors.greatest_dividend() - static_cast<int>(std::bit_width(rows));
  const Normalised b(job, 1, Over::each_column, {highest, highest}, factors.a.matrix().dtype());
  const Array weights = factors.product(TruncatedSvd::adjoint_of(factors.svd.u), matrix_of(b.matrix()));
  factors.divide_rows(weights);
  const Array x = factors.product(TruncatedSvd::adjoint_of(factors.svd.vt), matrix_of(weights));
  scale_by_powers(job, x, x, Over::each_column, [&](std::int64_t item, std::int64_t column) {
    return b.exponent(item, column) - factors.a.exponent(item);
  });
  job.execution.copy(x, as_matrices(job.output_array()));
  write_residuals(job, factors, b, weights, further.residuals);
  job.execution.copy(factors.ranks, further.rank);
  const Array& s = factors.svd.s;
  scale_by_powers(job, s, s, Over::whole_matrix,
                  [&](std::int64_t item, std::int64_t /*column*/) { return factors.a.exponent(item); });
  job.execution.copy(s, further.s);
}

/// A panic is about one array, so this checks the first result that has overflowed.
void inspect_fit(BlasJob& job, const LeastSquares& fit) {
  if (!job.execution.watches()) return;
  const auto overflows = [&job](const Array& result) {
    if (result.size() == 0) return false;
    const Array line = flattened(job.execution, result);
    return take_step(job, {LapackStep::find_non_finite, {matrix_of(line)}}) != 0;
  };
  const bool in_residuals = overflows(fit.residuals);
  if ((!in_residuals && !overflows(fit.s)) || overflows(job.output_array())) return inspect_result(job);
  job.execution.inspect_instead(in_residuals ? fit.residuals : fit.s, in_residuals ? "residuals" : "s");
}

}  // namespace

LeastSquares lstsq(const Array& a, const Array& b, const LstsqOptions& options, Site site) {
  const Call call{&row(least_squares_rows, "linalg.lstsq"), site, {a, b}};
  LeastSquares fit;
  const ResultPlaces places{.all = {&fit.x, &fit.residuals, &fit.rank, &fit.s}, .prepared = &fit.x};
  dispatch_routine(call, options, places, [&](BlasJob& job) {
    begin_double_svd(job);
    job.require_rank(1, 1, max_rank, "a matrix or a vector");
    const std::int64_t m = a.shape()[-2];
    const std::int64_t n = a.shape()[-1];
    const Matrix sides = matrix_of(b);
    if (sides.rows != m) {
      job.call().refuse<ShapeError>(
          "a has {} rows, but b has {}. They must be equal. Only an array of rank 1 is a vector{}.", m,
          sides.rows,
          a.rank() > 2 && b.shape()[-1] == m ? ": pass a batch of vectors as b.expand_dims(-1)" : "");
    }
    const BatchAxes batch(job);
    const double cutoff = checked_rcond(job, options.rcond).value_or(rounding_of_svd(a, DType::f64));
    const bool is_vector = b.rank() == 1;
    const DType real = part_dtype(a.dtype());
    job.prepare_plain(a.dtype(), batch.shape_with(is_vector ? Dims{n} : Dims{n, sides.columns}));
    fit.residuals = batch.further_result(real, is_vector ? Dims() : Dims{sides.columns});
    fit.rank = batch.further_result(DType::i64, {});
    fit.s = batch.further_result(real, {std::min(m, n)});
    batch.for_each_run([&](BlasJob& run) {
      fit_least_squares(run, cutoff,
                        {{},
                         batch.part_for(run, fit.residuals),
                         batch.part_for(run, fit.rank),
                         batch.part_for(run, fit.s)});
    });
    inspect_fit(job, fit);
  });
  return fit;
}

Array pinv(const Array& a, const PinvOptions& options, Site site) {
  return dispatch_routine({&row(least_squares_rows, "linalg.pinv"), site, {a}}, options, [&](BlasJob& job) {
    begin_double_svd(job);
    const BatchAxes batch(job);
    const double cutoff = checked_rcond(job, options.rcond).value_or(1e-15);
    job.prepare_plain(a.dtype(), batch.shape_with({a.shape()[-1], a.shape()[-2]}));
    if (a.size() == 0) return;
    batch.for_each_run([&](BlasJob& run) {
      const TruncatedSvd factors(run, cutoff, true);
      const Array& vt = factors.svd.vt;
      // The reciprocal of a subnormal singular value would overflow.
      const int shift = std::min(factors.greatest_dividend(), 0);
      if (shift < 0)
        scale_by_powers(run, vt, vt, Over::whole_matrix,
                        [shift](std::int64_t /*item*/, std::int64_t /*column*/) { return shift; });
      factors.divide_rows(vt);
      const Array x = factors.product(TruncatedSvd::adjoint_of(vt), TruncatedSvd::adjoint_of(factors.svd.u));
      scale_by_powers(run, x, x, Over::whole_matrix, [&](std::int64_t item, std::int64_t /*column*/) {
        return -factors.a.exponent(item) - shift;
      });
      run.execution.copy(x, run.output_array());
    });
    inspect_result(job);
  });
}

Array matrix_rank(const Array& a, const MatrixRankOptions& options, Site site) {
  return dispatch_routine(
      {&row(least_squares_rows, "linalg.matrix_rank"), site, {a}}, options, [&](BlasJob& job) {
        begin_double_svd(job);
        const BatchAxes batch(job);
        const double cutoff = checked_rcond(job, options.rcond).value_or(rounding_of_svd(a, a.dtype()));
        job.prepare_plain(DType::i64, batch.shape_with({}), Order::c);
        batch.for_each_run([&](BlasJob& run) {
          run.execution.copy(TruncatedSvd(run, cutoff, false).ranks, as_matrices(run.output_array()));
        });
      });
}

}  // namespace opx::linalg
