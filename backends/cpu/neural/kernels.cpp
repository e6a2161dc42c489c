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

#include "backends/cpu/neural/formulas.hpp"
#include "backends/cpu/neural/kernels.hpp"
#include "backends/cpu/runtime/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

// The norms compute in doubles. Then no square of an f32 leaves the range, and the mean keeps the digits that
// the deviations need.
using Doubles = hn::ScalableTag<double>;
constexpr std::int64_t double_lanes = hn::MaxLanes(Doubles());

template <class T>
HWY_INLINE hn::Vec<Doubles> load_doubles(const T* first) {
  if constexpr (std::is_same_v<T, double>) {
    return hn::LoadU(Doubles(), first);
  } else {
    return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<T, Doubles>(), first));
  }
}

template <class T>
HWY_INLINE void store_doubles(hn::Vec<Doubles> values, T* first) {
  const hn::Rebind<T, Doubles> d;
  if constexpr (std::is_same_v<T, double>) {
    hn::StoreU(values, d, first);
  } else {
    hn::StoreU(hn::DemoteTo(d, values), d, first);
  }
}

/// Only an f64 row is ever scaled.
template <class T>
HWY_INLINE hn::Vec<Doubles> load_deviations(const T* first, const layers::RowNormaliser& normaliser) {
  const Doubles d;
  auto values = load_doubles(first);
  if constexpr (std::is_same_v<T, double>) values = values * hn::Set(d, normaliser.scale);
  return values - hn::Set(d, normaliser.mean);
}

template <class T>
HWY_INLINE layers::Deviations sum_deviations(const T* x, std::int64_t count,
                                             const layers::RowNormaliser& normaliser) {
  constexpr std::int64_t segment = 64 * double_lanes;
  const Doubles d;
  layers::CompensatedSum sum;
  layers::CompensatedSum squares;
  for (std::int64_t i = 0; i < count;) {
    const std::int64_t end = std::min(i + segment, count);
    auto sums = hn::Zero(d);
    auto even_squares = hn::Zero(d);
    auto odd_squares = hn::Zero(d);
    for (; i + 2 * double_lanes <= end; i += 2 * double_lanes) {
      const auto even = load_deviations(x + i, normaliser);
      const auto odd = load_deviations(x + i + double_lanes, normaliser);
      sums = sums + (even + odd);
      even_squares = hn::MulAdd(even, even, even_squares);
      odd_squares = hn::MulAdd(odd, odd, odd_squares);
    }
    if (i + double_lanes <= end) {
      const auto last = load_deviations(x + i, normaliser);
      sums = sums + last;
      even_squares = hn::MulAdd(last, last, even_squares);
      i += double_lanes;
    }
    layers::Deviations part{hn::GetLane(hn::SumOfLanes(d, sums)),
                            hn::GetLane(hn::SumOfLanes(d, even_squares + odd_squares))};
    for (; i < end; ++i) {
      const double deviation = normaliser.deviation(x[i]);
      part.sum += deviation;
      part.squares += deviation * deviation;
    }
    if (count <= segment) return part;
    sum.add(part.sum);
    squares.add(part.squares);
  }
  return {sum.total, squares.total};
}

template <class T>
HWY_INLINE void find_mean(const T* x, const NormRows& rows, layers::RowNormaliser& normaliser) {
  if (rows.centres)
    normaliser.mean = sum_deviations(x, rows.columns, normaliser).sum / static_cast<double>(rows.columns);
}

/// Returns what `choose_factor` does.
template <class T>
HWY_INLINE bool find_factor(const T* x, const NormRows& rows, layers::RowNormaliser& normaliser) {
  return normaliser.choose_factor(sum_deviations(x, rows.columns, normaliser),
                                  static_cast<double>(rows.columns), rows.epsilon, rows.centres);
}

/// Measures a row again, scaled, if it is finite and its squares may have left the range. Returns a NaN or
/// Inf that it has, or else 0.
template <class T>
HWY_NOINLINE double measure_again(const T* x, const NormRows& rows, layers::RowNormaliser& normaliser) {
  double worst = 0;
  double largest = 0;
  for (std::int64_t i = 0; i < rows.columns; ++i) {
    worst = layers::worse(worst, x[i]);
    largest = std::max<double>(largest, std::abs(x[i]));
  }
  if (std::is_same_v<T, double> && worst == 0) {
    normaliser = {};
    normaliser.choose_scale(largest, rows.epsilon);
    find_mean(x, rows, normaliser);
    find_factor(x, rows, normaliser);
  }
  return worst;
}

template <class T>
HWY_INLINE void write_normalised(const T* x, const NormRows& rows, const layers::RowNormaliser normaliser,
                                 T* z) {
  const Doubles d;
  const auto* const gain = reinterpret_cast<const T*>(rows.gain);
  const auto* const bias = reinterpret_cast<const T*>(rows.bias);
  const std::int64_t count = rows.columns;
  std::int64_t i = 0;
  for (; i + double_lanes <= count; i += double_lanes) {
    const auto values = (load_deviations(x + i, normaliser) - hn::Set(d, normaliser.correction)) *
                        hn::Set(d, normaliser.factor);
    store_doubles(hn::MulAdd(values, gain != nullptr ? load_doubles(gain + i) : hn::Set(d, 1.0),
                             bias != nullptr ? load_doubles(bias + i) : hn::Set(d, -0.0)),
                  z + i);
  }
  for (; i < count; ++i) {
    z[i] = static_cast<T>(std::fma(normaliser.apply(x[i]), gain != nullptr ? double{gain[i]} : 1.0,
                                   bias != nullptr ? double{bias[i]} : -0.0));
  }
}

/// Each pass takes a group of rows, so that their divisions and square roots overlap in time.
template <class T>
void normalise(const NormRows& given) {
  const NormRows rows = given;  // A local copy can't alias the stores.
  constexpr std::int64_t group = 8;
  for (std::int64_t top = 0; top < rows.rows; top += group) {
    const std::int64_t count = std::min(group, rows.rows - top);
    const T* const x = reinterpret_cast<const T*>(rows.x.data) + top * rows.x.pitch;
    T* const z = reinterpret_cast<T*>(rows.z.data) + top * rows.z.pitch;
    std::array<layers::RowNormaliser, group> normalisers;
#pragma GCC unroll 1
    for (std::int64_t row = 0; row < count; ++row) find_mean(x + row * rows.x.pitch, rows, normalisers[row]);
#pragma GCC unroll 1
    for (std::int64_t row = 0; row < count; ++row) {
      const T* const first = x + row * rows.x.pitch;
      rows.worst[top + row] =
          find_factor(first, rows, normalisers[row]) ? 0 : measure_again(first, given, normalisers[row]);
    }
#pragma GCC unroll 1
    for (std::int64_t row = 0; row < count; ++row)
      write_normalised(x + row * rows.x.pitch, rows, normalisers[row], z + row * rows.z.pitch);
  }
}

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
  if (compute == DType::f32) return {normalise<float>, weigh<float>};
  return {normalise<double>, weigh<double>};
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
