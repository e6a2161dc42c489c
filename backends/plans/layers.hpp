#pragma once

// These plans do the work of the neural layers, apart from their products, which are `BlasPlan`s. An array
// that wasn't given has no buffer.

#include <algorithm>
#include <array>
#include <cstdint>

#include "backends/backend.hpp"
#include "backends/plans/matrix.hpp"
#include "opx/layers.hpp"

namespace opx {

/// Normalises each row of x, which isn't empty. All four views have one dtype. z may be exactly x, and
/// overlaps nothing otherwise.
struct NormPlan {
  View x;
  View gain;
  View bias;
  View z;
  /// The axis along a row. Its slots are in the order of the views.
  Axis along{};
  /// The loop from row to row. Its index is that of a row's first element in z.
  Loop rows;
  /// The mean is taken out first, as in `layer_norm`.
  bool centres = true;
  double epsilon = 0;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

/// Computes z = activation(sums + bias), where the sums are x * weight^T. It reads x and the weight only to
/// repair or explain a sum that isn't finite.
struct LinearPlan {
  Matrix x;
  Matrix weight;
  /// It has one row.
  Matrix bias;
  /// The sums are dense, in C order and in the compute dtype, and may be z itself. The CPU overwrites them.
  /// On a GPU they may have no buffer if x is f32 and the weight has 16 bits: the kernel then computes them.
  Matrix sums;
  Matrix z;
  Activation activation = Activation::none;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z.view}; }
};

/// The part of an attention that is computed at one time: some of the queries, in some items of the batch.
/// Only the mask and z may have a dtype other than f32 or f64.
struct AttentionBlock {
  /// Each row of the scores is padded to a multiple of this many elements, so a kernel needs no tail.
  static constexpr std::int64_t score_padding = 16;

  Matrix q;
  /// k, v and the mask have only the keys that some query of the block may see.
  Matrix k;
  Matrix v;
  Matrix mask;
  /// The scores and the sums have contiguous rows.
  Matrix scores;
  Matrix sums;
  Matrix z;
  Batch batch;
  /// The number of keys that the first query may see, which may be negative. Each later query sees one more.
  std::int64_t first_visible = 0;
  double scale = 1;

  [[nodiscard]] std::int64_t visible(std::int64_t query) const {
    return std::clamp<std::int64_t>(first_visible + query, 0, k.rows);
  }
};

/// Replaces each row of scores by its softmax, in which masked keys get 0. If a score that takes part isn't
/// finite, the row gets a NaN instead, which then reaches all its sums.
struct KeyWeightsPlan : AttentionBlock {
  [[nodiscard]] std::array<const View*, 1> written() const { return {&scores.view}; }
};

/// Rounds the weighted sums of v into z. A sum that isn't finite is computed again from q, k, v and the mask.
struct AttentionResultPlan : AttentionBlock {
  [[nodiscard]] std::array<const View*, 1> written() const { return {&z.view}; }
};

OPX_DRIVERS(NormPlan);
OPX_DRIVERS(LinearPlan);
OPX_DRIVERS(KeyWeightsPlan);
OPX_DRIVERS(AttentionResultPlan);

}  // namespace opx
