// The reductions that add up squares, where the plain formula would cancel, overflow or vanish.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/squares.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <cmath>
#include <limits>

#include "backends/cpu/kernels/walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

template <class V>
struct DeviationFold : SumFold {
  V center;
  [[nodiscard]] HWY_INLINE V step(V total, V x) const { return total + (x - center); }
};

template <class V>
struct SquaredDeviationFold : SumFold {
  V center;
  [[nodiscard]] HWY_INLINE V step(V total, V x) const { return mul_add(x - center, x - center, total); }
};

struct SquareFold : SumFold {
  template <class V>
  static HWY_INLINE V step(V total, V x) {
    return mul_add(x, x, total);
  }
};

template <class V>
struct ScaledSquareFold : SumFold {
  V scale;
  [[nodiscard]] HWY_INLINE V step(V total, V x) const { return SquareFold::step(total, x * scale); }
};

/// Two passes over each block, while it is in the cache, and so one over memory.
template <class T>
struct MomentsKernel {
  using V = Vector<T>;
  static constexpr std::int64_t planes = 3;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& /*block*/, const Partials& results,
                                std::int64_t place) {
    const V count = constant<V>(static_cast<double>(walk.count));
    const V first = walk.first();  // Measuring from an element makes equal values give exactly 0.
    const V shift = walk.fold(DeviationFold<V>{{}, first}) * constant<V>(1 / static_cast<double>(walk.count));
    const V pivot = first + shift;
    const V offset = (first - pivot) + shift;
    const V squares = walk.fold(SquaredDeviationFold<V>{{}, pivot});
    const V about_mean = select(hn::IsInf(squares), squares, hn::NegMulAdd(count * offset, offset, squares));
    Walk::store(about_mean, results.plane<T>(0) + place);
    Walk::store(pivot, results.plane<T>(1) + place);
    Walk::store(offset, results.plane<T>(2) + place);
  }

  static void merge(const Partials& given_into, const Partials& given_later, std::int64_t width) {
    const Partials into = given_into;
    const Partials later = given_later;
    const double share = static_cast<double>(later.count) / static_cast<double>(into.count + later.count);
    const double weight = share * static_cast<double>(into.count);
    for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
      const auto joined =
          Moments<V>::join(load(into, i), load(later, i), constant<V>(share), constant<V>(weight));
      hn::Store(joined.squared_deviations, Tag<T>(), into.plane<T>(0) + i);
      hn::Store(joined.offset, Tag<T>(), into.plane<T>(2) + i);
    }
  }

  template <bool root>
  static void finish(const Partials& results, std::int64_t width, std::int64_t ddof) {
    T* const values = results.plane<T>(0);
    const double divisor = results.count > ddof ? static_cast<double>(results.count - ddof)
                                                : std::numeric_limits<double>::quiet_NaN();
    for (std::int64_t i = 0; i < width; ++i) {
      const double variance = (values[i] < 0 ? 0 : values[i]) / divisor;
      values[i] = static_cast<T>(root ? std::sqrt(variance) : variance);
    }
  }

 private:
  static HWY_INLINE Moments<V> load(const Partials& partials, std::int64_t place) {
    const Tag<T> d;
    return {hn::Load(d, partials.plane<T>(1) + place), hn::Load(d, partials.plane<T>(2) + place),
            hn::Load(d, partials.plane<T>(0) + place)};
  }
};

/// Blue's three sums, chosen for each block rather than each element: a block whose plain sum of squares is
/// too small or too large is added up again, scaled.
template <class T>
struct NormKernel {
  using V = Vector<T>;
  static constexpr std::int64_t planes = 3;
  enum Plane : std::uint8_t { plain, magnified, shrunk };

  static constexpr bool single = std::is_same_v<T, float>;
  /// Between these, squares that vanished don't matter, and any number of blocks can be added.
  static constexpr double least = single ? 0x1p-100 : 0x1p-990;
  static constexpr double greatest = single ? 0x1p70 : 0x1p900;
  /// Makes the square of the least subnormal a normal number.
  static constexpr double magnify = single ? 0x1p86 : 0x1p563;
  static constexpr double shrink = single ? 0x1p-70 : 0x1p-600;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& /*block*/, const Partials& results,
                                std::int64_t place) {
    const V squares = walk.fold(SquareFold());
    const auto small = squares < constant<V>(least);
    const auto large = squares > constant<V>(greatest);
    V scaled = squares;
    if (!hn::AllFalse(Tag<T>(), hn::Or(small, large))) {
      scaled = walk.fold(ScaledSquareFold<V>{
          {}, select(small, constant<V>(magnify), select(large, constant<V>(shrink), constant<V>(1)))});
    }
    Walk::store(hn::IfThenZeroElse(hn::Or(small, large), squares), results.plane<T>(plain) + place);
    Walk::store(hn::IfThenElseZero(small, scaled), results.plane<T>(magnified) + place);
    Walk::store(hn::IfThenElseZero(large, scaled), results.plane<T>(shrunk) + place);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    const Tag<T> d;
    for (std::int64_t field = 0; field < planes; ++field) {
      T* const left = into.plane<T>(field);
      const T* const right = later.plane<T>(field);
      for (std::int64_t i = 0; i < width; i += lanes_of<T>)
        hn::Store(hn::Load(d, left + i) + hn::Load(d, right + i), d, left + i);
    }
  }

  static void finish(const Partials& results, std::int64_t width, std::int64_t /*ddof*/) {
    const Tag<T> d;
    const V zero = hn::Zero(d);
    const V down = constant<V>(shrink);
    const V back = constant<V>(1 / magnify);
    for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
      const V middle = hn::Load(d, results.plane<T>(plain) + i);
      const V small = hn::Load(d, results.plane<T>(magnified) + i);
      const V large = hn::Load(d, results.plane<T>(shrunk) + i);
      // The largest sum that isn't zero sets the scale. A NaN is in the plain one.
      const auto has_large = large > zero;
      const auto only_small = middle == zero;
      const V with_large = hn::IfThenElseZero(has_large, middle) * down * down + large;
      const V squares =
          select(has_large, with_large, select(only_small, small, small * back * back + middle));
      const V scale = select(has_large, constant<V>(1 / shrink), select(only_small, back, constant<V>(1)));
      hn::Store(sqrt(squares) * scale, d, results.plane<T>(0) + i);
    }
  }
};

template <class T>
Reducer squares_in(Reduction reduction) {
  if (reduction == Reduction::norm2)
    return make_reducer<NormKernel<T>, T>(dtype_of<T>, NormKernel<T>::finish);
  using Kernel = MomentsKernel<T>;
  if (reduction == Reduction::var)
    return make_reducer<Kernel, T>(dtype_of<T>, Kernel::template finish<false>);
  return make_reducer<Kernel, T>(dtype_of<T>, Kernel::template finish<true>);
}

Reducer find_squares(Reduction reduction, DType compute) {
  return compute == DType::f32 ? squares_in<float>(reduction) : squares_in<double>(reduction);
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_squares);

Reducer squares_reducer(Reduction reduction, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_squares)(reduction, compute);
}

}  // namespace opx::cpu
#endif
