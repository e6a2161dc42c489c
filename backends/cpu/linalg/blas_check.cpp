#include "backends/cpu/linalg/blas_check.hpp"

#include <cmath>

#include "array/elements/convert.hpp"
#include "backends/cpu/runtime/non_finite.hpp"

namespace opx::cpu {
namespace {

/// Calls `visit(row, column, value)` for each NaN and Inf.
template <class Visitor>
void for_each_non_finite(const Region& region, bool inf_first, Visitor visit) {
  for (std::int64_t column = 0; column < region.matrix.columns; ++column) {
    for (std::int64_t row = region.begin(column); row < region.end(column); ++row) {
      const double value =
          element_for_check(element_at(region.matrix, row, column), region.matrix.view.dtype, inf_first);
      if (!std::isfinite(value)) visit(row, column, value);
    }
  }
}

}  // namespace

bool is_finite(const Region& region) {
  const bool by_columns =
      region.matrix.columns == 1 || (region.matrix.rows > 1 && region.matrix.row_stride == 1);
  Region lines = by_columns ? region : region.transposed();
  Matrix& matrix = lines.matrix;
  if (!lines.triangle && matrix.column_stride == matrix.rows * matrix.row_stride)
    matrix = {matrix.view, matrix.rows * matrix.columns, 1, matrix.row_stride};
  WorstValue worst;
  for (std::int64_t column = 0; column < matrix.columns && !worst.value(); ++column) {
    const std::int64_t begin = lines.begin(column);
    if (begin < lines.end(column))
      worst.scan(element_at(matrix, begin, column), lines.end(column) - begin, matrix.row_stride,
                 matrix.view.dtype);
  }
  return !worst.value();
}

BlasCheck::BlasCheck(const BlasDependencies& dependencies, std::int64_t item, Watch watch)
    : dependencies_(dependencies), item_(item), watch_(watch) {
  if (watch.any()) survey(true);
}

Findings BlasCheck::findings() {
  Findings findings;
  const Region result = of_item(dependencies_.result);
  if (!watch_.any() || is_finite(result)) return findings;
  survey(false);
  WorstValue factors;
  for (const std::complex<double> factor : dependencies_.factors) factors.take(value_for_check(factor));
  const std::int64_t first_index = dependencies_.batch.first_index + item_ * dependencies_.batch.index_stride;
  for_each_non_finite(result, !watch_.nan, [&](std::int64_t row, std::int64_t column, double value) {
    std::array<WorstValue, 3> operands;
    for (std::size_t i = 0; i < dependencies_.input_regions().size(); ++i) {
      const InputRegion& input_region = dependencies_.input_regions()[i];
      if (!marks_[i].empty())
        operands[input_region.operand].take(
            marks_[i][row * input_region.row_step() + column * input_region.column_step()]);
    }
    findings.add({first_index + row * result.matrix.columns + column,
                  value,
                  {operands[0].value(), operands[1].value(), operands[2].value(), factors.value()}},
                 watch_);
  });
  return findings;
}

Region BlasCheck::of_item(Region region) const {
  region.matrix = region.matrix.item(item_);
  return region;
}

void BlasCheck::survey(bool overwritten) {
  for (std::size_t i = 0; i < dependencies_.input_regions().size(); ++i) {
    const InputRegion& input_region = dependencies_.input_regions()[i];
    const Region region = of_item(input_region.region);
    if (input_region.overwritten != overwritten || is_finite(region)) continue;
    marks_[i].resize(static_cast<std::size_t>(input_region.mark_count()));
    for_each_non_finite(region, false, [&](std::int64_t row, std::int64_t column, double value) {
      float& mark = marks_[i][row * input_region.row_step() + column * input_region.column_step()];
      if (mark == 0 || std::isnan(value)) mark = static_cast<float>(value);
    });
  }
}

}  // namespace opx::cpu
