// These kernels make all their passes over a row while it is in the cache.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/neural/kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "backends/cpu/neural/kernels.hpp"
#include "backends/cpu/runtime/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void weigh(const ScoreRow& given) {
  const ScoreRow row = given;  // A local copy can't alias the stores.
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
  T* const scores = reinterpret_cast<T*>(row.scores);
  const T* const mask = reinterpret_cast<const T*>(row.mask);
  const V zero = hn::Zero(d);
  const V masked = hn::Neg(hn::Inf(d));

  V tops = masked;
  V poison = zero;  // It becomes NaN at a score that isn't finite.
  std::int64_t end = 0;
  for (; end < row.visible; end += lanes) {
    V score = hn::LoadU(d, scores + end);
    auto takes_part = hn::FirstN(d, static_cast<std::size_t>(std::min(row.visible - end, lanes)));
    if (mask != nullptr) {
      const V entry = hn::LoadU(d, mask + end);
      takes_part = hn::AndNot(entry == (row.mask_is_bool ? zero : masked), takes_part);
      if (!row.mask_is_bool) score = score + entry;
    }
    poison = poison + hn::IfThenElseZero(takes_part, score * zero);
    score = hn::IfThenElse(takes_part, score, masked);
    tops = hn::Max(tops, score);
    hn::StoreU(score, d, scores + end);
  }
  const T top = hn::GetLane(hn::MaxOfLanes(d, tops));
  const bool is_poisoned = !hn::AllFalse(d, hn::IsNaN(poison));
  if (is_poisoned || std::isinf(top)) end = 0;
  std::fill(scores + end, scores + row.padded, T{0});
  if (is_poisoned) scores[0] = std::numeric_limits<T>::quiet_NaN();

  // A weight that would be subnormal becomes 0, since subnormals would slow the product that follows.
  const V least = constant<V>(-Exponential<V>::tame_limit);
  V totals = zero;
  for (std::int64_t i = 0; i < end; i += lanes) {
    const V shifted = hn::LoadU(d, scores + i) - hn::Set(d, top);
    const V weight = hn::IfThenZeroElse(shifted < least, Exponential<V>::tame(hn::Max(shifted, least)));
    totals = totals + weight;
    hn::StoreU(weight, d, scores + i);
  }
  const V factor = hn::Set(d, T{1}) / hn::SumOfLanes(d, totals);
  for (std::int64_t i = 0; i < end; i += lanes) hn::StoreU(hn::LoadU(d, scores + i) * factor, d, scores + i);
}

LayerKernels find_layer_kernels(DType compute) {
  if (compute == DType::f32) return {weigh<float>};
  return {weigh<double>};
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_layer_kernels);

LayerKernels layer_kernels(DType compute) { return HWY_DYNAMIC_DISPATCH(find_layer_kernels)(compute); }

}  // namespace opx::cpu
#endif
