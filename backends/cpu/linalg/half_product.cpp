#include "backends/cpu/linalg/half_product.hpp"

#include <algorithm>

#include "backends/cpu/linalg/widened_matrix.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// A widened panel of this many elements fits L2.
constexpr std::int64_t widened_panel_elements = std::int64_t{1} << 16U;
/// Memory is slow to give shorter runs of a stored row.
constexpr std::int64_t shortest_half_run = 512;

/// Returns the same work with the larger 16-bit operand as b.
BlasPlan with_weights_in_b(const BlasPlan& plan) {
  const bool turns = dtypes::halves.has(plan.a.view.dtype) &&
                     (!dtypes::halves.has(plan.b.view.dtype) || plan.c.rows > plan.c.columns);
  return turns ? plan.transposed() : plan;
}

Matrix columns_of(Matrix matrix, std::int64_t first, std::int64_t count) {
  matrix.view.offset += first * matrix.column_stride;
  matrix.columns = count;
  return matrix;
}

Order stored_order(const Matrix& matrix) { return matrix.column_major() ? Order::f : Order::c; }

bool is_f32_matrix(const Matrix& matrix) { return matrix.view.dtype == DType::f32; }

}  // namespace

void multiply_in_panels(const BlasPlan& plan, const std::function<void(const BlasPlan&)>& multiply) {
  const BlasPlan turned = with_weights_in_b(plan);
  const std::int64_t columns = turned.c.columns;
  // BLAS packs a again for each panel, so many rows of it call for a wider panel.
  constexpr std::int64_t unit = 64;
  const std::int64_t wanted = std::max({widened_panel_elements / std::max<std::int64_t>(turned.b.rows, 1),
                                        std::min<std::int64_t>(2 * turned.c.rows, 1024),
                                        turned.b.column_major() ? unit : shortest_half_run});
  const std::int64_t step = divide_up(columns, divide_up(columns, round_up(wanted, unit)));
  const Widened a(turned.a, stored_order(turned.a), !is_f32_matrix(turned.a));
  const Widened b(columns_of(turned.b, 0, step), stored_order(turned.b), true);
  const Widened c(columns_of(turned.c, 0, step), turned.order, !is_f32_matrix(turned.c));
  BlasPlan panel = turned;
  panel.a = a.of(turned.a);
  panel.start = {};
  for (std::int64_t left = 0; left < columns; left += step) {
    const Matrix target = columns_of(turned.c, left, std::min(step, columns - left));
    panel.b = b.of(columns_of(turned.b, left, target.columns));
    panel.c = c.of(target, plan.beta != 0.0);
    multiply(panel);
    c.write_back(target);
  }
}

}  // namespace opx::cpu
