#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "backends/wide_matrix.hpp"
#include "executioner/movement.hpp"
#include "linalg/equilibration.hpp"
#include "linalg/lapack_steps.hpp"
#include "linalg/rows.hpp"
#include "linalg/small_calls.hpp"

namespace opx::linalg {
namespace {

constexpr std::array determinant_rows{
    library_routine({.name = "linalg.det",
                     .operands = {"a"},
                     .by_name = calling<det>,
                     .summary = "The determinant",
                     .causes = {.inf = "{overflow}; slogdet gives the logarithm"},
                     .flops = flops::getrf,
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.slogdet",
                     .operands = {"a"},
                     .by_name = calling<slogdet>,
                     .summary = "The determinant's sign, and the logarithm of its modulus",
                     .causes = {.inf = "log of 0: the matrix is singular"},
                     .flops = flops::getrf,
                     .sharding = Sharding::by_item}),
};

const OpFamily determinant_family(determinant_rows);

/// A determinant as `fraction` times 2 to the power of `exponent`.
struct Determinant {
  void multiply_by(Wide factor) {
    constexpr long double bound = 0x1p8000L;
    fraction *= factor;
    const long double magnitude = magnitude_of(fraction);
    if (magnitude == 0 || (magnitude > 1 / bound && magnitude < bound)) return;
    exponent += std::ilogb(magnitude);
    fraction = times_power_of_two(fraction, -std::ilogb(magnitude));
  }

  [[nodiscard]] Wide value() const {
    constexpr std::int64_t past_every_dtype = 10'000;
    if (fraction == Wide(0)) return 0;
    return exponent == 0
               ? fraction
               : times_power_of_two(
                     fraction, static_cast<int>(std::clamp(exponent, -past_every_dtype, past_every_dtype)));
  }
  [[nodiscard]] Wide sign() const { return fraction == Wide(0) ? 0 : fraction / std::abs(fraction); }
  [[nodiscard]] long double log_abs() const {
    return std::log(std::abs(fraction)) +
           static_cast<long double>(exponent) * std::numbers::ln2_v<long double>;
  }

  Wide fraction = 1;
  std::int64_t exponent = 0;
};

/// The LU factors of a run's matrices. Only their diagonals and pivots come to the host.
class Determinants {
 public:
  explicit Determinants(BlasJob& job) : job_(job) {
    const Array a = job.resident(0);
    if (a.size() == 0) return;
    // A multiplier that underflows would matter only between rows of very different sizes.
    const double bound = std::ldexp(1.0, FloatRange(a.dtype()).max_exponent / 3);
    const auto is_moderate = [&](const ColumnSums& sums) {
      return sums.least >= 1 / bound && sums.greatest <= bound;
    };
    if (is_moderate(finite_column_sums(job, 0)) && is_moderate(column_sums(job, transposed_items(a))) &&
        factorise(a))
      return;
    job.isolate();
    const Array host = host_copy(job.execution, a);
    const Scaling scaling = equilibrate(matrix_of(host));
    for (const std::vector<int>* const exponents : {&scaling.rows, &scaling.columns})
      exponent_ -= std::accumulate(exponents->begin(), exponents->end(), std::int64_t{0});
    if (!factorise(to_device(job, host))) require_no_overflow(job, matrix_of(diagonals_on_device_));
  }

  [[nodiscard]] Determinant of(std::int64_t item) const {
    Determinant product{.exponent = exponent_};
    if (!diagonals_.has_value()) return product;
    const Matrix diagonal = matrix_of(diagonals_).item(item);
    const auto* const swaps =
        reinterpret_cast<const std::int64_t*>(state_of(pivots_).address()) + item * diagonal.rows;
    for (std::int64_t i = 0; i < diagonal.rows; ++i) {
      const std::complex<double> pivot = read_element(diagonal, i, 0);
      product.multiply_by(swaps[i] == i ? pivot : -pivot);
    }
    return product;
  }

 private:
  /// Returns whether each pivot is 0, or far from both ends of the range.
  bool factorise(const Array& a) {
    const Array lu = working_copy(job_, a, a.shape()[-1]);
    const Array pivots = job_.execution.temporary(DType::i64, shape_like(a, a.shape()[-1], 1), Order::c);
    take_step(job_, {LapackStep::getrf, {matrix_of(lu)}, matrix_of(pivots)});
    diagonals_on_device_ = diagonal_of(lu);
    diagonals_ = host_copy(job_.execution, diagonals_on_device_);
    pivots_ = seen_from_host(job_, pivots);
    const Matrix all{matrix_of(diagonals_).view, diagonals_.size(), 1, 1};
    const FloatRange range(a.dtype());
    for (std::int64_t i = 0; i < all.rows; ++i) {
      if (!range.is_safe(magnitude_of(read_element(all, i, 0)))) return false;
    }
    return true;
  }

  BlasJob& job_;
  Array diagonals_on_device_;
  /// These two are dense, in host memory.
  Array diagonals_;
  Array pivots_;
  /// This undoes any scaling.
  std::int64_t exponent_ = 0;
};

void begin_determinants(BlasJob& job) {
  job.require_square(0, Batched::yes);
  const std::int64_t n = job.operand(0).shape()[-1];
  job.describe({"sgetrf", "dgetrf", "cgetrf", "zgetrf"}, {n, n, no_size});
}

}  // namespace

Array det(const Array& a, const MatrixOptions& options, Site site) {
  return dispatch_routine({&row(determinant_rows, "linalg.det"), site, {a}}, options, [&](BlasJob& job) {
    begin_determinants(job);
    const BatchAxes batch(job);
    job.prepare_plain(a.dtype(), batch.shape_with({}), Order::c);
    const bool took_general_path =
        solve_each_run(batch, {.routine = cpu::SmallRoutine::det}, [&](BlasJob& run) {
          const DefaultLongDoubleMode float_mode;
          const Determinants found(run);
          write_numbers(run, run.output_array(), [&](std::int64_t item) { return found.of(item).value(); });
        });
    if (took_general_path) inspect_result(job);
  });
}

LogDeterminant slogdet(const Array& a, Site site) {
  const Call call{&row(determinant_rows, "linalg.slogdet"), site, {a}};
  LogDeterminant result;
  const ResultPlaces places{.all = {&result.sign, &result.log_abs}, .prepared = &result.log_abs};
  dispatch_routine(call, {}, {}, places, [&](BlasJob& job) {
    begin_determinants(job);
    const BatchAxes batch(job);
    job.prepare_plain(part_dtype(a.dtype()), batch.shape_with({}), Order::c);
    result.sign = batch.further_result(a.dtype(), {});
    batch.for_each_run([&](BlasJob& run) {
      const DefaultLongDoubleMode float_mode;
      const Determinants found(run);
      write_numbers(run, batch.part_for(run, result.sign),
                    [&](std::int64_t item) { return found.of(item).sign(); });
      write_numbers(run, run.output_array(), [&](std::int64_t item) { return found.of(item).log_abs(); });
    });
    inspect_result(job);
  });
  return result;
}

}  // namespace opx::linalg
