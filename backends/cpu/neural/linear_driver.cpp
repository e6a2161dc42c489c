// The bias, the activation, the rounding and the panic check all run on a tile while it is in the cache.

#include <algorithm>
#include <vector>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/weight_product.hpp"
#include "backends/cpu/neural/formulas.hpp"
#include "backends/cpu/neural/fused_layers.hpp"
#include "backends/cpu/neural/tile_check.hpp"
#include "backends/cpu/runtime/non_finite.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/formula_id.hpp"
#include "backends/plans/layers.hpp"
#include "backends/wide_matrix.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// Returns null for no activation. The kernel's parameters must be zeros.
MapKernel activation_kernel(Activation activation, DType compute) {
  switch (activation) {
    case Activation::relu: return formula_kernel(formula_id<formulas::Relu>, compute);
    case Activation::gelu: return formula_kernel(formula_id<formulas::Gelu>, compute);
    case Activation::gelu_tanh: return formula_kernel(formula_id<formulas::PreciseGelu>, compute);
    case Activation::swish: return formula_kernel(formula_id<formulas::Swish>, compute);
    case Activation::tanh: return formula_kernel(formula_id<formulas::Tanh>, compute);
    case Activation::sigmoid: return formula_kernel(formula_id<formulas::Sigmoid>, compute);
    default: return nullptr;
  }
}

double matrix_entry(const Matrix& matrix, std::int64_t row, std::int64_t column) {
  return matrix.view.buffer != nullptr ? element_as_double(element_at(matrix, row, column), matrix.view.dtype)
                                       : 0;
}

/// Finds the worst value in each row of a matrix, when that is first asked for.
class WorstOfRows {
 public:
  explicit WorstOfRows(const Matrix& matrix) : matrix_(matrix) {}

  std::optional<double> at(std::int64_t row) {
    constexpr float unknown = 1;
    marks_.resize(static_cast<std::size_t>(matrix_.rows), unknown);
    if (marks_[row] == unknown) {
      WorstValue worst;
      if (matrix_.columns > 0)
        worst.scan(element_at(matrix_, row, 0), matrix_.columns, matrix_.column_stride, matrix_.view.dtype);
      marks_[row] = static_cast<float>(worst.value().value_or(0));
    }
    return if_not_finite(marks_[row]);
  }

 private:
  const Matrix& matrix_;
  std::vector<float> marks_;
};

/// One thread's share of a `LinearPlan`.
class LinearTiles {
 public:
  LinearTiles(const LinearPlan& plan, Watch watch)
      : plan_(plan),
        watch_(watch),
        compute_(plan.sums.view.dtype),
        z_(plan.z.view, {plan.z.row_stride, plan.z.column_stride}, compute_, Scratch::z_tile),
        bias_(plan.bias.view, {0, plan.bias.column_stride}, compute_, Scratch::y_tile),
        worst_of_x_(plan.x),
        worst_of_weight_(plan.weight) {}

  /// The tile has whole rows, or part of one, so its sums are contiguous.
  void finish(std::int64_t top, std::int64_t left, const TileShape& shape) {
    const Tile sums{element_at(plan_.sums, top, left), shape.columns};
    const std::int64_t count = shape.rows * shape.columns;
    if (plan_.bias.view.buffer != nullptr)
      add_({.x = sums.data,
            .y = bias_.read(left * plan_.bias.column_stride, shape).data,
            .z = sums.data,
            .count = count});
    bool may_be_bad = z_.converts();
    visit_non_finite_in(sums, shape, compute_, [&](std::int64_t row, std::int64_t column, double value) {
      may_be_bad = true;
      repair(top + row, left + column, value);
    });
    if (activate_ != nullptr)
      activate_({.x = sums.data, .z = sums.data, .count = count, .parameters = &zeros_});
    const Tile stored = z_.commit(sums, top * plan_.z.row_stride + left * plan_.z.column_stride, shape);
    if (!watch_.any() || !may_be_bad) return;
    visit_non_finite_in(stored, shape, plan_.z.view.dtype,
                        [&](std::int64_t row, std::int64_t column, double value) {
                          findings.add({(top + row) * plan_.z.columns + left + column,
                                        value,
                                        {worst_of_x_.at(top + row), worst_of_weight_.at(left + column),
                                         if_not_finite(matrix_entry(plan_.bias, 0, left + column))}},
                                       watch_);
                        });
  }

  Findings findings;

 private:
  /// The product has overflowed only where its true value does, but a huge bias may bring that back in range.
  /// And beside an Inf among the operands, an overflow to the other sign gives a false NaN.
  void repair(std::int64_t row, std::int64_t column, double found) {
    const double bias = matrix_entry(plan_.bias, 0, column);
    if (std::isnan(bias)) return;
    const bool has_huge_bias = std::isfinite(bias) && std::abs(bias) >= FloatRange(compute_).greatest_safe;
    if (!has_huge_bias && !std::isnan(found)) return;
    if (std::isnan(worst_of_x_.at(row).value_or(0)) || std::isnan(worst_of_weight_.at(column).value_or(0)))
      return;
    layers::UnboundedSum sum;
    sum.add(bias, 1);
    for (std::int64_t i = 0; i < plan_.x.columns && !std::isnan(sum.huge); ++i)
      sum.add(matrix_entry(plan_.x, row, i), matrix_entry(plan_.weight, column, i));
    const double value = sum.times(1);
    convert_element(&value, DType::f64, element_at(plan_.sums, row, column), compute_);
  }

  const LinearPlan& plan_;
  Watch watch_;
  DType compute_;
  MapKernel add_ = formula_kernel(formula_id<formulas::Add>, compute_);
  MapKernel activate_ = activation_kernel(plan_.activation, compute_);
  Parameters zeros_{};
  TiledOperand z_;
  TiledOperand bias_;
  WorstOfRows worst_of_x_;
  WorstOfRows worst_of_weight_;
};

}  // namespace

bool try_fused_linear(const LinearPlan& plan, int threads) {
  const BlasPlan gemm{.a = plan.x, .b = plan.weight.transposed(), .c = plan.z, .order = Order::c};
  const std::optional<WeightProduct> product = WeightProduct::of(gemm);
  if (!product || !product->has_weight_in_b()) return false;
  const DType compute = compute_dtype(plan.z.view.dtype);
  const std::byte* bias = nullptr;
  if (plan.bias.view.buffer != nullptr) {
    TiledOperand operand(plan.bias.view, {0, plan.bias.column_stride}, compute, Scratch::w_tile);
    bias = operand.read(0, {1, plan.z.columns}).data;
  }
  return product->try_run(threads, bias, activation_kernel(plan.activation, compute));
}

template <>
Outcome run(const LinearPlan& plan, const RunOptions& options) {
  const Matrix& z = plan.z;
  constexpr std::int64_t tile_elements = 4096;
  const std::int64_t columns = std::min(z.columns, tile_elements);
  const std::int64_t rows = tile_elements / columns;
  const std::int64_t across = divide_up(z.columns, columns);
  const Team team(Team::worth(2 * z.rows * z.columns, options.threads));
  return {.findings = team.share(divide_up(z.rows, rows) * across, [&](std::int64_t begin, std::int64_t end) {
    LinearTiles tiles(plan, options.watch);
    for (std::int64_t tile = begin; tile < end; ++tile) {
      const std::int64_t top = tile / across * rows;
      const std::int64_t left = tile % across * columns;
      tiles.finish(top, left, {std::min(rows, z.rows - top), std::min(columns, z.columns - left), true});
    }
    return std::move(tiles.findings);
  })};
}

}  // namespace opx::cpu
