#include <algorithm>
#include <limits>
#include <vector>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/neural/formulas.hpp"
#include "backends/cpu/neural/kernels.hpp"
#include "backends/cpu/neural/tile_check.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/plans/layers.hpp"

namespace opx::cpu {
namespace {

/// Returns what the mask adds to one score.
double added_by_mask(const Matrix& mask, std::int64_t query, std::int64_t key) {
  if (mask.view.buffer == nullptr) return 0;
  const double entry = element_as_double(element_at(mask, query, key), mask.view.dtype);
  if (mask.view.dtype != DType::boolean) return entry;
  return entry != 0 ? 0 : layers::minus_infinity();
}

/// Computes one query's sums again, and adds those that still aren't finite to the findings.
template <class T>
[[gnu::cold]] void repair_query(const AttentionBlock& block, std::int64_t item, std::int64_t query,
                                Watch watch, Findings& findings) {
  const Matrix v = block.v.item(item);
  const Matrix mask = block.mask.item(item);
  layers::CarefulQuery<T> careful{data_of<T>(block.q.item(item)) + query * block.q.row_stride,
                                  block.q.column_stride,
                                  data_of<T>(block.k.item(item)),
                                  block.k.row_stride,
                                  block.k.column_stride,
                                  block.k.columns,
                                  block.visible(query),
                                  block.scale};
  std::vector<double> totals(static_cast<std::size_t>(v.columns));
  std::vector<double> worst_v(totals.size());
  const bool has_weights =
      careful.weigh([&](std::int64_t key) { return added_by_mask(mask, query, key); },
                    [&](std::int64_t key, double weight) {
                      const T* const row = data_of<T>(v) + key * v.row_stride;
                      for (std::int64_t column = 0; column < v.columns; ++column) {
                        totals[column] += weight * row[column * v.column_stride];
                        worst_v[column] = layers::worse(worst_v[column], row[column * v.column_stride]);
                      }
                    });
  T* const sums = data_of<T>(block.sums.item(item)) + query * block.sums.row_stride;
  const std::int64_t first_index =
      block.batch.first_index + item * block.batch.index_stride + query * v.columns;
  for (std::int64_t column = 0; column < v.columns; ++column) {
    sums[column] = has_weights ? static_cast<T>(totals[column]) : std::numeric_limits<T>::quiet_NaN();
    if (!watch.any() || std::isfinite(sums[column])) continue;
    BadElement element{first_index + column, sums[column]};
    element.operands[2] = if_not_finite(worst_v[column]);
    if (!has_weights)
      element.operands = {if_not_finite(careful.worst_q),
                          if_not_finite(careful.worst_k),
                          {},
                          if_not_finite(careful.worst_mask)};
    findings.add(element, watch);
  }
}

}  // namespace

template <>
Outcome run(const KeyWeightsPlan& plan, const RunOptions& options) {
  const Matrix& scores = plan.scores;
  const auto weigh = layer_kernels(scores.view.dtype).weigh;
  const std::int64_t rows = plan.batch.items * scores.rows;
  const Team team(Team::worth(2 * rows * scores.columns, options.threads));
  team.for_each_range(rows, [&](std::int64_t begin, std::int64_t end) {
    TiledOperand mask(plan.mask.view, {0, plan.mask.column_stride}, scores.view.dtype, Scratch::y_tile);
    const TileShape mask_row{.rows = 1, .columns = scores.columns, .least_width = scores.row_stride};
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t item = row / scores.rows;
      const std::int64_t query = row % scores.rows;
      const std::int64_t offset = item * plan.mask.item_stride + query * plan.mask.row_stride;
      weigh({element_at(scores.item(item), query, 0),
             plan.mask.view.buffer != nullptr ? mask.read(offset, mask_row).data : nullptr,
             plan.mask.view.dtype == DType::boolean, plan.visible(query), scores.row_stride});
    }
  });
  return {};
}

template <>
Outcome run(const AttentionResultPlan& plan, const RunOptions& options) {
  const DType compute = plan.sums.view.dtype;
  const TileShape shape{plan.z.rows, plan.z.columns};
  const auto repair = compute == DType::f32 ? repair_query<float> : repair_query<double>;
  const Team team(Team::worth(plan.batch.items * shape.rows * shape.columns, options.threads));
  return {.findings = team.share(plan.batch.items, [&](std::int64_t begin, std::int64_t end) {
    const TiledOperand z(plan.z.view, {plan.z.row_stride, plan.z.column_stride}, compute, Scratch::z_tile);
    Findings findings;
    for (std::int64_t item = begin; item < end; ++item) {
      const Matrix sums = plan.sums.item(item);
      const bool is_clean = !has_nonfinite(element_at(sums, 0, 0), shape.rows * shape.columns, compute);
      for (std::int64_t query = 0; !is_clean && query < shape.rows; ++query) {
        if (has_nonfinite(element_at(sums, query, 0), shape.columns, compute))
          repair(plan, item, query, options.watch, findings);
      }
      // A weighted mean of 16-bit values can't overflow as it is rounded.
      static_cast<void>(
          z.commit({element_at(sums, 0, 0), sums.row_stride}, item * plan.z.item_stride, shape));
    }
    return findings;
  })};
}

}  // namespace opx::cpu
