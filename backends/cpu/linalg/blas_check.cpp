#include "backends/cpu/linalg/blas_check.hpp"

#include <cmath>

#include "array/elements/convert.hpp"
#include "backends/cpu/runtime/non_finite.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

const std::byte* element_at(const Matrix& matrix, std::int64_t row, std::int64_t column) {
  return address_of(matrix.view) +
         (row * matrix.row_stride + column * matrix.column_stride) * size_of(matrix.view.dtype);
}

/// Calls `visit(row, column, value)` for each NaN and Inf.
template <class Visitor>
void for_each_flaw(const Region& region, bool inf_first, Visitor visit) {
  for (std::int64_t column = 0; column < region.matrix.columns; ++column) {
    for (std::int64_t row = region.begin(column); row < region.end(column); ++row) {
      const double value =
          judged_element(element_at(region.matrix, row, column), region.matrix.view.dtype, inf_first);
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

BlasCheck::BlasCheck(const Lineage& lineage, std::int64_t item, Watch watch)
    : lineage_(lineage), item_(item), watch_(watch) {
  if (watch.any()) survey(true);
}

Findings BlasCheck::findings() {
  Findings findings;
  const Region result = of_item(lineage_.result);
  if (!watch_.any() || is_finite(result)) return findings;
  survey(false);
  WorstValue factors;
  for (const std::complex<double> factor : lineage_.factors) factors.take(judged_value(factor));
  const std::int64_t first_index = lineage_.batch.first_index + item_ * lineage_.batch.index_stride;
  for_each_flaw(result, !watch_.nan, [&](std::int64_t row, std::int64_t column, double value) {
    std::array<WorstValue, 3> operands;
    for (std::size_t i = 0; i < lineage_.ancestors().size(); ++i) {
      const Ancestor& ancestor = lineage_.ancestors()[i];
      if (!marks_[i].empty())
        operands[ancestor.operand].take(
            marks_[i][row * ancestor.row_step() + column * ancestor.column_step()]);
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
  for (std::size_t i = 0; i < lineage_.ancestors().size(); ++i) {
    const Ancestor& ancestor = lineage_.ancestors()[i];
    const Region region = of_item(ancestor.region);
    if (ancestor.overwritten != overwritten || is_finite(region)) continue;
    marks_[i].resize(static_cast<std::size_t>(ancestor.mark_count()));
    for_each_flaw(region, false, [&](std::int64_t row, std::int64_t column, double value) {
      float& mark = marks_[i][row * ancestor.row_step() + column * ancestor.column_step()];
      if (mark == 0 || std::isnan(value)) mark = static_cast<float>(value);
    });
  }
}

}  // namespace opx::cpu
