// This is attention's softmax in f32, but for the division, which costs less after the product with v.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/neural/attention_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/neural/attention_kernels.hpp"
#include "backends/cpu/runtime/math-inl.hpp"
#include "support/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

using Whole = hn::ScalableTag<float>;
using Vector = hn::Vec<Whole>;
constexpr std::int64_t lanes = hn::MaxLanes(Whole());

/// Applies the mask, in which a masked score becomes -Inf. Returns false as `exponentiate_scores` does.
HWY_INLINE bool apply_mask(float* scores, const float* mask, bool is_bool, std::int64_t visible) {
  const Whole d;
  const Vector masked = hn::Neg(hn::Inf(d));
  Vector checked = hn::Zero(d);
  for (std::int64_t i = 0; i < visible; i += lanes) {
    const Vector entry = hn::LoadU(d, mask + i);
    Vector score = hn::LoadU(d, scores + i);
    if (!is_bool) score = score + entry;
    const auto takes_part = hn::AndNot(entry == (is_bool ? hn::Zero(d) : masked),
                                       hn::FirstN(d, static_cast<std::size_t>(std::min(visible - i, lanes))));
    checked = hn::Or(checked, hn::IfThenElseZero(takes_part, hn::Sub(score, score)));
    hn::StoreU(hn::IfThenElse(takes_part, score, masked), d, scores + i);
  }
  return hn::AllFalse(d, hn::IsNaN(checked));
}

/// Also fills the rest of the last vector with -Inf.
HWY_INLINE float greatest_score(float* scores, std::int64_t visible) {
  const Whole d;
  const Vector masked = hn::Neg(hn::Inf(d));
  Vector even = masked;
  Vector odd = masked;
  std::int64_t i = 0;
  for (; i + 2 * lanes <= visible; i += 2 * lanes) {
    even = hn::Max(even, hn::LoadU(d, scores + i));
    odd = hn::Max(odd, hn::LoadU(d, scores + i + lanes));
  }
  for (; i < visible; i += lanes) {
    const auto is_visible = hn::FirstN(d, static_cast<std::size_t>(std::min(visible - i, lanes)));
    const Vector score = hn::IfThenElse(is_visible, hn::LoadU(d, scores + i), masked);
    even = hn::Max(even, score);
    hn::StoreU(score, d, scores + i);
  }
  return hn::GetLane(hn::MaxOfLanes(d, hn::Max(even, odd)));
}

/// A weight that would be subnormal becomes 0, since subnormals would slow the product that follows.
HWY_INLINE Vector weight_of(Vector score, Vector top) {
  const Vector least = constant<Vector>(-Exponential<Vector>::tame_limit);
  const Vector shifted = score - top;
  return hn::IfThenZeroElse(shifted < least, Exponential<Vector>::tame(shifted));
}

/// Returns the sum of the weights.
HWY_INLINE float exponentiate_row(float* scores, std::int64_t count, float greatest) {
  const Whole d;
  const Vector top = hn::Set(d, greatest);
  Vector totals = hn::Zero(d);
  std::int64_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    const Vector even = weight_of(hn::LoadU(d, scores + i), top);
    const Vector odd = weight_of(hn::LoadU(d, scores + i + lanes), top);
    totals = totals + (even + odd);
    hn::StoreU(even, d, scores + i);
    hn::StoreU(odd, d, scores + i + lanes);
  }
  if (i < count) {
    const Vector last = weight_of(hn::LoadU(d, scores + i), top);
    totals = totals + last;
    hn::StoreU(last, d, scores + i);
  }
  return hn::GetLane(hn::SumOfLanes(d, totals));
}

bool exponentiate_rows(const ScoreRows& given) {
  const ScoreRows rows = given;  // A local copy can't alias the stores.
  const auto visible = [&](std::int64_t row) {
    return std::clamp<std::int64_t>(rows.first_visible + row, 0, rows.keys);
  };
  // Each pass takes a group of rows, so that none waits for its own row's greatest score.
  constexpr std::int64_t group = 4;
  for (std::int64_t first = 0; first < rows.rows; first += group) {
    const std::int64_t last = std::min(first + group, rows.rows);
    std::array<float, group> tops{};
#pragma GCC unroll 1
    for (std::int64_t row = first; row < last; ++row) {
      float* const scores = rows.scores + row * rows.pitch;
      if (rows.mask != nullptr &&
          !apply_mask(scores, rows.mask + row * rows.mask_pitch, rows.mask_is_bool, visible(row)))
        return false;
      tops[row - first] = greatest_score(scores, visible(row));
    }
#pragma GCC unroll 1
    for (std::int64_t row = first; row < last; ++row) {
      float* const scores = rows.scores + row * rows.pitch;
      const float top = tops[row - first];
      const std::int64_t count = std::isinf(top) ? 0 : round_up(visible(row), lanes);
      rows.factors[row] = count > 0 ? 1 / exponentiate_row(scores, count, top) : 0;
      if (count < rows.keys) std::fill(scores + count, scores + rows.keys, 0.0F);
    }
  }
  return true;
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(exponentiate_rows);

bool exponentiate_scores(const ScoreRows& rows) { return HWY_DYNAMIC_DISPATCH(exponentiate_rows)(rows); }

}  // namespace opx::cpu
#endif
