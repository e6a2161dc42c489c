// These kernels serve the mean, and the reductions whose partial result is one number.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduce/fold.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <cmath>
#include <numbers>

#include "backends/cpu/reduce/walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

template <class Fold, class T>
struct FoldKernel {
  static constexpr std::int64_t planes = 1;
  static constexpr bool has_all_walks = true;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& /*block*/, const Partials& results,
                                std::int64_t place) {
    Walk::store(walk.fold(Quickest<Fold, T>()), results.plane<T>(0) + place);
  }

  template <class Mask>
  static HWY_INLINE void update(const Across<T>& walk, const Partials& results, std::int64_t place,
                                Mask unseen) requires(std::is_floating_point_v<T> &&
                                                      (std::is_same_v<Fold, SumFold> ||
                                                       std::is_same_v<Fold, MaxFold> ||
                                                       std::is_same_v<Fold, MinFold>)) {
    T* const held = results.plane<T>(0) + place;
    Across<T>::store_where(unseen, Fold::join(Across<T>::load(held), walk.fold(Quickest<Fold, T>())), held);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    const Tag<T> d;
    T* const left = into.plane<T>(0);
    const T* const right = later.plane<T>(0);
    for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
      hn::Store(Fold::join(hn::Load(d, left + i), hn::Load(d, right + i)), d, left + i);
    }
  }
};

/// A sum or a product of floats.
template <class Fold, class T>
struct ArithmeticKernel : FoldKernel<Fold, T> {
  static HWY_INLINE auto may_be_suspect(const Partials& results, std::int64_t place) {
    return Fold::is_suspect(hn::LoadU(Tag<T>(), results.plane<T>(0) + place));
  }

  /// The results may be in z, which has no padding.
  static std::int64_t next_suspect(const Partials& results, std::int64_t from, std::int64_t width) {
    const Tag<T> d;
    constexpr std::int64_t lanes = lanes_of<T>;
    const T* const totals = results.plane<T>(0);
    const auto at = [&](std::int64_t place) HWY_ATTR { return may_be_suspect(results, place); };
    while (from + 4 * lanes <= width &&
           hn::AllFalse(d, either(either(at(from), at(from + lanes)),
                                  either(at(from + 2 * lanes), at(from + 3 * lanes)))))
      from += 4 * lanes;
    while (from < width && hn::AllFalse(d, Fold::is_suspect(hn::Set(d, totals[from])))) ++from;
    return from;
  }
};

template <class T>
struct SumKernel : ArithmeticKernel<SumFold, T> {
  static HWY_INLINE void keep_sum(const Along<T>& /*walk*/, Vector<T> total, const Block& /*block*/,
                                  const Partials& results, std::int64_t place) {
    Along<T>::store(total, results.plane<T>(0) + place);
  }
};

/// Keeps a sample of the first block beside each sum. `merge` leaves the sample alone. A sample of Inf says
/// that the values differ, and one of NaN that the mean stands in the place of the sum.
template <class T>
struct MeanKernel : FoldKernel<SumFold, T> {
  static constexpr std::int64_t planes = 2;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    keep_sum(walk, walk.fold(SumFold()), block, results, place);
  }

  template <class Walk>
  static HWY_INLINE void keep_sum(const Walk& walk, Vector<T> total, const Block& block,
                                  const Partials& results, std::int64_t place) {
    using V = Vector<T>;
    if (block.is_trusted != nullptr) {
      // The TADs are whole and in the cache, so this is the time to see whether their values are all equal.
      const V first = walk.first();
      const V gap = mul_add(first, constant<V>(-static_cast<double>(walk.count)), total);
      const auto is_near = abs(gap) < abs(total) * constant<V>(rounding_reach<V>);
      V sample = constant<V>(HUGE_VAL);
      if (HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), is_near))) {
        const auto are_equal = both(is_near, is_zero(walk.fold(DistanceFold<V>{{}, first})));
        total = select(are_equal, first, total);
        sample = select(are_equal, constant<V>(NAN), sample);
      }
      Walk::store(sample, results.plane<T>(1) + place);
    } else if (block.rivals == nullptr) {
      Walk::store(common_of_ends(walk), results.plane<T>(1) + place);
    }
    Walk::store(total, results.plane<T>(0) + place);
  }

  static HWY_INLINE auto may_be_suspect(const Partials& results, std::int64_t place) {
    using V = Vector<T>;
    const V total = hn::LoadU(Tag<T>(), results.plane<T>(0) + place);
    const V sample = hn::LoadU(Tag<T>(), results.plane<T>(1) + place);
    // Where this product overflows, a finite sum of equal values is close to doing so.
    const V expected =
        hn::Min(abs(sample) * constant<V>(static_cast<double>(results.count)), constant<V>(largest<V>));
    return either(may_have_overflowed(total),
                  hn::AndNot(either(is_zero(sample), is_inf(sample)), is_within_rounding(total, expected)));
  }

  static std::int64_t next_suspect(const Partials& results, std::int64_t from, std::int64_t width) {
    const T* const totals = results.plane<T>(0);
    const T* const samples = results.plane<T>(1);
    const auto count = static_cast<double>(results.count);
    for (;; ++from) {
      from = next_where<T>(from, width,
                           [&](std::int64_t place) HWY_ATTR { return may_be_suspect(results, place); });
      if (from == width || !std::isfinite(totals[from]) ||
          static_cast<T>(totals[from] / count) != samples[from])
        return from;
    }
  }

  static void finish(const Partials& results, std::int64_t width, const Reducing& /*reducing*/) {
    T* const totals = results.plane<T>(0);
    const auto count = static_cast<double>(results.count);
    if (static_cast<T>(count) == count) {
      for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
        const Vector<T> total = hn::Load(Tag<T>(), totals + i);
        const auto is_mean = is_nan(hn::Load(Tag<T>(), results.plane<T>(1) + i));
        hn::Store(select(is_mean, total, total / constant<Vector<T>>(count)), Tag<T>(), totals + i);
      }
    } else {
      for (std::int64_t i = 0; i < width; ++i) totals[i] = static_cast<T>(totals[i] / count);
    }
  }
};

template <class T>
struct RangeKernel {
  using Fold = RangeFold<Vector<T>>;
  static constexpr std::int64_t planes = 1;
  static constexpr auto merge = FoldKernel<Fold, T>::merge;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Fold grading{constant<Vector<T>>(block.reducing->skips_nan ? Fold::harmless : Fold::not_a_number)};
    Walk::store(walk.fold(grading), results.plane<T>(0) + place);
  }
};

/// Adds up bounds from above on log2 of the magnitudes, by two tangents of the logarithm: the one at 1, and
/// the one that runs parallel to the number's bits.
struct ExponentFold : SumFold {
  template <class V>
  static HWY_INLINE V step(V total, V x) {
    const hn::DFromV<V> d;
    const V size = abs(x);
    const V as_integer = hn::ConvertTo(d, hn::BitCast(hn::RebindToSigned<decltype(d)>(), size));
    const V by_bits = mul_add(as_integer, constant<V>(is_f32<V> ? 0x1p-23 : 0x1p-52),
                              constant<V>(0.087 - (is_f32<V> ? 127 : 1023)));
    const V bound = hn::Min(by_bits, (size - constant<V>(1)) * constant<V>(std::numbers::log2e));
    // The margin outweighs the rounding errors of the sum.
    return total +
           select(is_zero(x), constant<V>(-HUGE_VAL), mul_add(abs(bound), constant<V>(0x1p-10), bound));
  }
};

template <class T>
struct ExponentKernel {
  static constexpr std::int64_t planes = 1;
  static constexpr auto merge = FoldKernel<SumFold, T>::merge;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    FoldKernel<ExponentFold, T>::reduce(walk, block, results, place);
  }
};

template <class Fold, class T>
Reducer reducer_of(DType answer) {
  return make_reducer<FoldKernel<Fold, T>, T>(answer);
}

template <class T>
Reducer fold_in(Reduction reduction) {
  constexpr DType dtype = dtype_of<T>;
  if constexpr (std::is_floating_point_v<T>) {
    if (reduction == Reduction::sum) return make_reducer<SumKernel<T>, T>(dtype);
    if (reduction == Reduction::prod) return make_reducer<ArithmeticKernel<ProductFold, T>, T>(dtype);
    if (reduction == Reduction::mean) return make_reducer<MeanKernel<T>, T>(dtype, MeanKernel<T>::finish);
    if (reduction == Reduction::norm_min) return reducer_of<MinMagnitudeFold, T>(dtype);
    if (reduction == Reduction::norm_max) return reducer_of<MaxMagnitudeFold, T>(dtype);
  } else if constexpr (sizeof(T) == 8) {
    if (reduction == Reduction::sum) return reducer_of<SumFold, std::uint64_t>(dtype);
    if (reduction == Reduction::prod) return reducer_of<ProductFold, std::uint64_t>(dtype);
  }
  if constexpr (std::is_floating_point_v<T> || sizeof(T) == 8) {
    if (reduction == Reduction::norm1) return reducer_of<MagnitudeSumFold, T>(dtype);
  }
  return reduction == Reduction::max ? reducer_of<MaxFold, T>(dtype) : reducer_of<MinFold, T>(dtype);
}

Reducer find_fold(Reduction reduction, DType compute) {
  return visit_compute_dtype(compute, [reduction]<class T>(T /*type*/) { return fold_in<T>(reduction); });
}

Reducer find_range(DType compute) {
  return compute == DType::f32 ? make_reducer<RangeKernel<float>, float>(compute)
                               : make_reducer<RangeKernel<double>, double>(compute);
}

Reducer find_product_exponent(DType compute) {
  return compute == DType::f32 ? make_reducer<ExponentKernel<float>, float>(compute)
                               : make_reducer<ExponentKernel<double>, double>(compute);
}

Reducer find_common_value(DType compute) {
  return compute == DType::f32 ? reducer_of<CommonValueFold, float>(compute)
                               : reducer_of<CommonValueFold, double>(compute);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_fold);
HWY_EXPORT(find_range);
HWY_EXPORT(find_product_exponent);
HWY_EXPORT(find_common_value);

Reducer fold_reducer(Reduction reduction, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_fold)(reduction, compute);
}

Reducer range_reducer(DType compute) { return HWY_DYNAMIC_DISPATCH(find_range)(compute); }
Reducer product_exponent_reducer(DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_product_exponent)(compute);
}
Reducer common_value_reducer(DType compute) { return HWY_DYNAMIC_DISPATCH(find_common_value)(compute); }

}  // namespace opx::cpu
#endif
