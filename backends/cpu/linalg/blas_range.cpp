#include "backends/cpu/linalg/blas_range.hpp"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/precision.hpp"
#include "backends/wide_matrix.hpp"
#include "support/process/float_mode.hpp"

namespace opx::cpu {
namespace {

/// An alpha within this factor of 1 moves a value by no more than two bits.
constexpr double modest_alpha = 4;

/// The extremes of a region's finite magnitudes, other than 0.
struct Magnitudes {
  explicit Magnitudes(const Region& region) {
    for_each_element(region, [&](std::int64_t row, std::int64_t column) {
      take(magnitude_of(read_element(region.matrix, row, column)));
    });
  }

  void take(double magnitude) {
    has_zero = has_zero || magnitude == 0;
    if (magnitude == 0 || !std::isfinite(magnitude)) return;
    least = std::min(least, magnitude);
    greatest = std::max(greatest, magnitude);
  }

  [[nodiscard]] bool lie_within(double factor) const { return least >= 1 / factor && greatest <= factor; }

  double least = HUGE_VAL;
  double greatest = 0;
  bool has_zero = false;
};

/// Allocates a dense, uninitialised matrix like `model`.
Matrix matrix_like(const Matrix& model, bool by_columns, std::shared_ptr<Buffer>& memory) {
  memory =
      allocate_host_buffer(static_cast<std::size_t>(model.rows * model.columns * size_of(model.view.dtype)));
  return {.view = {memory.get(), 0, model.view.dtype},
          .rows = model.rows,
          .columns = model.columns,
          .row_stride = by_columns ? 1 : model.columns,
          .column_stride = by_columns ? model.rows : 1,
          .conjugated = model.conjugated};
}

/// A copy of an operand, multiplied by the power of two that brings its greatest magnitude to 2^`target`.
struct ScaledOperand {
  ScaledOperand(const Region& region, bool by_columns, int target)
      : matrix(matrix_like(region.matrix, by_columns, memory)) {
    Magnitudes magnitudes(region);
    if (region.without_diagonal) magnitudes.take(1);
    exponent = magnitudes.greatest > 0 ? target - std::ilogb(magnitudes.greatest) : 0;
    least = std::ldexp(magnitudes.least, exponent);
    for_each_element({region.matrix, region.triangle}, [&](std::int64_t row, std::int64_t column) {
      const Wide value =
          region.without_diagonal && row == column ? 1 : read_element(region.matrix, row, column);
      write_element(matrix, row, column, times_power_of_two(value, exponent));
    });
  }

  std::shared_ptr<Buffer> memory;
  Matrix matrix;
  int exponent = 0;
  /// The least magnitude other than 0, after scaling.
  double least = 0;
};

bool reads_c(const BlasPlan& plan) {
  return plan.beta != 0.0 || plan.routine == Routine::trmm || plan.routine == Routine::trsm;
}

/// Sums the magnitudes of all real and imaginary parts. BLAS is several times faster at it than `Magnitudes`.
double sum_of_magnitudes(const Matrix& matrix) {
  const Matrix lines = std::abs(matrix.row_stride) == 1 || matrix.columns == 1 ? matrix : matrix.transposed();
  if (lines.rows > 1 && lines.row_stride < 1) return HUGE_VAL;
  return visit_blas_dtype(matrix.view.dtype, [&]<class T>(T /*type*/) {
    double total = 0;
    for (std::int64_t line = 0; line < lines.columns; ++line) {
      total += in_precision<T>(cblas_sasum, cblas_dasum, cblas_scasum, cblas_dzasum)(
          static_cast<blasint>(lines.rows),
          reinterpret_cast<const T*>(address_of(lines.view)) + line * lines.column_stride,
          static_cast<blasint>(std::max<std::int64_t>(lines.row_stride, 1)));
    }
    return total;
  });
}

/// Whether an in-place update needs a copy of c to restart from. Scanning the operands of a low-rank update
/// is quicker than copying c, and nearly always shows that the update can't leave the range.
bool is_worth_a_copy(const BlasPlan& plan) {
  const bool is_low_rank = (plan.routine == Routine::gemm || plan.updates_triangle()) &&
                           2 * plan.a.columns <= std::min(plan.c.rows, plan.c.columns);
  if (!is_low_rank || magnitude_of(plan.beta) > 1) return true;
  const FloatRange range(plan.dtype());
  const double alpha = magnitude_of(plan.alpha);
  if (alpha >= 1 / modest_alpha && alpha <= modest_alpha) {
    const double a = sum_of_magnitudes(plan.a);
    const double b = plan.b.view.buffer != nullptr ? sum_of_magnitudes(plan.b) : a;
    return !(std::max({a, b, a * b}) < range.greatest_safe) || std::isnan(a * b);
  }
  constexpr std::int64_t quicker = 16;
  const double ordinary = 1 / range.epsilon;
  if (quicker * plan.a.columns > std::min(plan.c.rows, plan.c.columns) || alpha < 1 / ordinary ||
      alpha > ordinary)
    return true;
  return !Magnitudes({plan.a}).lie_within(ordinary) || !Magnitudes({plan.b}).lie_within(ordinary);
}

}  // namespace

RangeGuard::RangeGuard(const BlasPlan& plan) : plan_(plan), start_(plan.start) {
  if (reads_c(plan) && start_.view.buffer == nullptr && !plan.only_scales() && is_worth_a_copy(plan)) {
    const Matrix& c = plan.c;
    start_ = matrix_like(c, plan.order == Order::f, kept_);
    const Region lines = plan.order == Order::f ? plan.updated() : plan.updated().transposed();
    const std::int64_t size = size_of(plan.dtype());
    for (std::int64_t line = 0; line < lines.matrix.columns; ++line) {
      const std::int64_t first = lines.begin(line);
      std::copy_n(address_of(c.view) + (line * lines.matrix.column_stride + first) * size,
                  (lines.end(line) - first) * size,
                  kept_->address() + (line * lines.matrix.rows + first) * size);
    }
  }
  take_range_flags();
}

void RangeGuard::repair(RangeFlags flags, void (*call_blas)(const BlasPlan&)) const {
  if (flags == 0 || plan_.only_scales() || (reads_c(plan_) && start_.view.buffer == nullptr)) return;
  const DefaultLongDoubleMode float_mode;
  plan_.routine == Routine::trsm ? repair_solution(flags) : repair_product(flags, call_blas);
}

void RangeGuard::repair_solution(RangeFlags flags) const {
  const bool left = plan_.side == Side::left;
  const Region given{plan_.a, plan_.uplo, plan_.unit_diagonal};
  const Region a = left ? given : given.transposed();
  const Matrix x = left ? plan_.c : plan_.c.transposed();
  const Matrix b = left ? start_ : start_.transposed();
  const FloatRange range(plan_.dtype());
  Magnitudes diagonal({plan_.unit_diagonal ? Matrix() : a.matrix.diagonal()});
  if (plan_.unit_diagonal) diagonal.take(1);
  if (diagonal.has_zero || !is_finite(a)) return;

  std::vector<double> greatest(static_cast<std::size_t>(x.columns));
  for_each_element({x}, [&](std::int64_t row, std::int64_t column) {
    const double magnitude = magnitude_of(read_element(x, row, column));
    greatest[column] = std::isnan(magnitude) ? HUGE_VAL : std::max(greatest[column], magnitude);
  });
  std::vector<Wide> solution(static_cast<std::size_t>(x.rows));
  for (std::int64_t column = 0; column < x.columns; ++column) {
    // What underflows is too small to matter, unless the sum that it belongs to is small too.
    const bool lost_digits =
        (flags & FE_UNDERFLOW) != 0 && greatest[column] * diagonal.least < range.least_safe;
    if (std::isfinite(greatest[column]) && !lost_digits && diagonal.greatest <= range.greatest_safe) continue;
    long double total = 0;
    for (std::int64_t row = 0; row < x.rows; ++row) {
      solution[row] = Wide(plan_.alpha) * Wide(read_element(b, row, column));
      total += magnitude_of(solution[row]);
    }
    if (!std::isfinite(total) || (total == 0 && greatest[column] == 0)) continue;
    substitute(a, solution);
    for (std::int64_t row = 0; row < x.rows; ++row) write_element(x, row, column, solution[row]);
  }
}

/// A large alpha magnifies what a tiny sum lost. A small one loses digits of the operand that it is applied
/// to.
bool RangeGuard::alpha_may_have_lost_digits() const {
  const double alpha = magnitude_of(plan_.alpha);
  if (alpha > modest_alpha) {
    const Magnitudes results(plan_.updated());
    return results.has_zero || results.least < alpha * FloatRange(plan_.dtype()).least_safe;
  }
  if (alpha >= 1 / modest_alpha) return false;
  const std::optional<BlasPlan> line = plan_.for_one_vector();
  if (!line && plan_.routine != Routine::trmm) return false;
  return alpha * Magnitudes({line ? line->b : start_}).least < FloatRange(plan_.dtype()).least_normal;
}

void RangeGuard::repair_product(RangeFlags flags, void (*call_blas)(const BlasPlan&)) const {
  const bool lost_digits = (flags & FE_UNDERFLOW) != 0 && alpha_may_have_lost_digits();
  if (!lost_digits && ((flags & FE_OVERFLOW) == 0 || is_finite(plan_.updated()))) return;

  // With both operands at this size, no sum of 2^31 complex products overflows.
  const FloatRange range(plan_.dtype());
  const int target = (range.max_exponent - 36) / 2;
  const bool by_columns = plan_.order == Order::f;
  const bool has_triangle = plan_.routine == Routine::symm || plan_.routine == Routine::trmm;
  const ScaledOperand a(has_triangle ? Region{plan_.a, plan_.uplo, plan_.unit_diagonal} : Region{plan_.a},
                        plan_.a.column_major(), target);
  const ScaledOperand b = plan_.routine == Routine::trmm
                              ? ScaledOperand({start_}, by_columns, target)
                              : ScaledOperand({plan_.b}, plan_.b.column_major(), target);
  const bool squares_a = plan_.routine == Routine::syrk || plan_.routine == Routine::herk;
  const ScaledOperand& second = squares_a ? a : b;
  const int exponent = a.exponent + second.exponent;

  BlasPlan scaled = plan_;
  std::shared_ptr<Buffer> memory;
  scaled.a = a.matrix;
  if (plan_.b.view.buffer != nullptr) scaled.b = b.matrix;
  scaled.c = plan_.routine == Routine::trmm ? b.matrix : matrix_like(plan_.c, by_columns, memory);
  scaled.alpha = 1;
  scaled.beta = 0;
  scaled.unit_diagonal = false;
  call_blas(scaled);

  // If the operands span much of the range, a small sum may have lost digits again.
  const bool terms_are_normal =
      std::min({a.least, second.least, a.least * second.least}) >= range.least_normal;
  const double least_trusted = terms_are_normal ? 0 : std::ldexp(range.least_safe, target);
  for_each_element(plan_.mirror ? Region{plan_.c} : plan_.updated(),
                   [&](std::int64_t row, std::int64_t column) {
                     const std::complex<double> sum = read_element(scaled.c, row, column);
                     const bool overflowed = !std::isfinite(magnitude_of(read_element(plan_.c, row, column)));
                     if (!std::isfinite(magnitude_of(sum)) ||
                         !(overflowed || (lost_digits && magnitude_of(sum) >= least_trusted)))
                       return;
                     Wide value = Wide(plan_.alpha) * times_power_of_two(sum, -exponent);
                     if (plan_.beta != 0.0)
                       value += Wide(plan_.beta) * Wide(read_element(start_, row, column));
                     if (plan_.routine == Routine::herk && row == column) value.imag(0);
                     write_element(plan_.c, row, column, value);
                   });
}

}  // namespace opx::cpu
