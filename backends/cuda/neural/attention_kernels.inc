// These two kernels follow the two products of a block of attention.

#pragma once

#include "backends/cuda/neural/row_threads.inc"

namespace opx::cuda {

/// See `opx::AttentionBlock`.
struct AttentionArguments {
  LayerMatrix q;
  LayerMatrix k;
  LayerMatrix v;
  LayerMatrix mask;
  LayerMatrix scores;
  LayerMatrix sums;
  LayerMatrix z;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t depth;
  std::int64_t columns;
  std::int64_t first_visible;
  double scale;
  std::int64_t first_index;
  std::int64_t item_index_step;
  TaskGroups groups;
  Checker checker;
};

#ifdef OPX_DEVICE_CODE

__forceinline__ std::int64_t visible_keys(const AttentionArguments& arguments, std::int64_t query) {
  return arguments.first_visible + query < arguments.keys ? arguments.first_visible + query : arguments.keys;
}

/// Returns what the mask adds to one score.
template <class T>
__forceinline__ T added_by_mask(const LayerMatrix& mask, std::int64_t item, std::int64_t query,
                                std::int64_t key) {
  if (mask.data == nullptr) return 0;
  const std::int64_t offset = offset_in(mask, item, query, key);
  if (mask.dtype != place_of<bool>) return read_float<T>(mask.data, mask.dtype, offset);
  return static_cast<const std::uint8_t*>(mask.data)[offset] != 0 ? 0
                                                                  : static_cast<T>(layers::minus_infinity());
}

/// A task is one query's row of scores.
template <class T>
__forceinline__ void weigh_keys(const AttentionArguments& arguments) {
  const TaskThread thread(arguments.groups);
  const std::int64_t item = thread.task / arguments.queries;
  const std::int64_t query = thread.task % arguments.queries;
  T* const scores = static_cast<T*>(arguments.scores.data) + offset_in(arguments.scores, item, query, 0);
  const std::int64_t visible = thread.has_task ? visible_keys(arguments, query) : 0;
  const auto masked = static_cast<T>(layers::minus_infinity());
  // The score is NaN if it takes part and isn't finite.
  const auto score = [&](std::int64_t key) {
    const T added = added_by_mask<T>(arguments.mask, item, query, key);
    const T sum = scores[key] + added;
    return added == masked ? masked : sum + sum * 0;
  };

  T top = masked;
  for (std::int64_t key = thread.lane; key < visible; key += thread.lanes)
    top = formulas::maximum(top, score(key));
  top = thread.join_group(top, [](T left, T right) { return formulas::maximum(left, right); });
  const std::int64_t weighed = top == masked ? 0 : visible;
  T total = 0;
  for (std::int64_t key = thread.lane; key < weighed; key += thread.lanes)
    total += scores[key] = formulas::exp(score(key) - top);
  const T factor = 1 / thread.join_group(total, [](T left, T right) { return left + right; });
  for (std::int64_t key = thread.lane; thread.has_task && key < arguments.keys; key += thread.lanes)
    scores[key] = key < weighed ? scores[key] * factor : 0;
}

/// A task is one element of the result.
template <class T>
__forceinline__ void finish_attention(const AttentionArguments& arguments) {
  const TaskThread thread(arguments.groups);
  if (!thread.has_task) return;
  const std::int64_t column = thread.task % arguments.columns;
  const std::int64_t query = thread.task / arguments.columns % arguments.queries;
  const std::int64_t item = thread.task / arguments.columns / arguments.queries;
  const auto first = [&](const LayerMatrix& matrix, std::int64_t row, std::int64_t place) {
    return static_cast<const T*>(matrix.data) + offset_in(matrix, item, row, place);
  };
  T value = *first(arguments.sums, query, column);
  Suspect suspect{};
  if (!is_finite(value)) {
    layers::CarefulQuery<T> careful{first(arguments.q, query, 0),   arguments.q.steps.column,
                                    first(arguments.k, 0, 0),       arguments.k.steps.row,
                                    arguments.k.steps.column,       arguments.depth,
                                    visible_keys(arguments, query), arguments.scale};
    double total = 0;
    double worst_v = 0;
    const auto mask = [&](std::int64_t key) {
      return added_by_mask<double>(arguments.mask, item, query, key);
    };
    const bool has_weights = careful.weigh(mask, [&](std::int64_t key, double weight) {
      const double entry = *first(arguments.v, key, column);
      total += weight * entry;
      worst_v = layers::worse(worst_v, entry);
    });
    value = has_weights ? static_cast<T>(total) : value * 0;  // An Inf times 0 is NaN too.
    suspect.operands[2] = non_finites_of(worst_v);
    if (!has_weights) {
      suspect.operands[0] = non_finites_of(careful.worst_q);
      suspect.operands[1] = non_finites_of(careful.worst_k);
      suspect.operands[3] = non_finites_of(careful.worst_mask);
    }
  }
  suspect.value =
      write_float(arguments.z.data, arguments.z.dtype, offset_in(arguments.z, item, query, column), value);
  suspect.index =
      arguments.first_index + item * arguments.item_index_step + query * arguments.columns + column;
  if (suspect.value != 0 && arguments.checker.evidence != nullptr) report(arguments.checker, suspect);
}

#endif

}  // namespace opx::cuda
