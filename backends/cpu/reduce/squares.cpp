// These reductions add up squares, where the plain formula would cancel, overflow or underflow.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduce/squares.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <cmath>
#include <limits>

#include "backends/cpu/reduce/walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

template <class V>
struct Deviations {
  V sum;
  V squares;
};

template <class Mask, class V>
HWY_INLINE Deviations<V> select(Mask holds, Deviations<V> yes, Deviations<V> no) {
  return {hn::IfThenElse(holds, yes.sum, no.sum), hn::IfThenElse(holds, yes.squares, no.squares)};
}

template <class V>
struct DeviationsFold {
  V center;

  static HWY_INLINE Deviations<V> start(V /*element*/) { return {constant<V>(0), constant<V>(0)}; }
  [[nodiscard]] HWY_INLINE Deviations<V> step(Deviations<V> total, V x) const {
    return {total.sum + (x - center), mul_add(x - center, x - center, total.squares)};
  }
  static HWY_INLINE Deviations<V> join(Deviations<V> left, Deviations<V> right) {
    return {left.sum + right.sum, left.squares + right.squares};
  }
};

/// Makes up to two passes over each block while it is in the cache, and so one pass over memory. The
/// squared deviations are 0 only if the values are all equal, so a 0 is never suspect.
template <class T>
struct MomentsKernel {
  using V = Vector<T>;
  static constexpr std::int64_t planes = 3;
  static constexpr bool has_all_walks = true;

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& /*block*/, const Partials& results,
                                std::int64_t place) {
    const auto count = static_cast<double>(walk.count);
    Moments<V> moments{};
    if (!in_one_pass(walk, moments))
      moments = Moments<V>::of(walk, constant<V>(count), constant<V>(1 / count));
    const auto vanished = at_most(moments.squared_deviations, constant<V>(0));
    if (HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), vanished))) {
      const auto values_differ = walk.fold(DistanceFold<V>{{}, walk.first()}) > constant<V>(0);
      moments.squared_deviations =
          hn::IfThenElse(both(vanished, values_differ), least(), moments.squared_deviations);
    }
    Walk::store(moments.squared_deviations, results.plane<T>(0) + place);
    Walk::store(moments.pivot, results.plane<T>(1) + place);
    Walk::store(moments.offset, results.plane<T>(2) + place);
  }

  /// Measures the rows from the mean so far, in one pass. They are fewer than the rows that gave that mean,
  /// or not many more, so little of their squares cancels.
  template <class Mask>
  static HWY_INLINE void update(const Across<T>& walk, const Partials& results, std::int64_t place,
                                Mask unseen) {
    const V zero = constant<V>(0);
    const V held = Across<T>::load(results.plane<T>(0) + place);
    const V pivot = Across<T>::load(results.plane<T>(1) + place);
    const DeviationsFold<V> from_mean{Across<T>::load(results.plane<T>(2) + place)};
    Deviations<V> deviations{zero, zero};
    for (std::int64_t row = 0; row < walk.count; ++row) {
      fetch_ahead<64>(walk.x + row * walk.pitch, 256);
      deviations = from_mean.step(deviations, walk.row(row) - pivot);
    }
    const V shift = deviations.sum * constant<V>(1 / static_cast<double>(results.count + walk.count));
    V squares = held + neg_mul_add(shift, deviations.sum, deviations.squares);
    if (const auto vanished = at_most(squares, zero); HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), vanished))) {
      const auto values_differ = held + walk.fold(DistanceFold<V>{{}, pivot}) > zero;
      squares = hn::IfThenElse(both(vanished, values_differ), least(), squares);
    }
    Across<T>::store_where(unseen, squares, results.plane<T>(0) + place);
    Across<T>::store_where(unseen, from_mean.center + shift, results.plane<T>(2) + place);
  }

  static void merge(const Partials& given_into, const Partials& given_later, std::int64_t width) {
    const Partials into = given_into;
    const Partials later = given_later;
    const double share = static_cast<double>(later.count) / static_cast<double>(into.count + later.count);
    const double weight = share * static_cast<double>(into.count);
    for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
      const Moments<V> left = load(into, i);
      const Moments<V> right = load(later, i);
      const auto joined = Moments<V>::join(left, right, constant<V>(share), constant<V>(weight));
      const auto vanished = hn::AndNot(left.pivot == right.pivot, is_zero(joined.squared_deviations));
      hn::Store(hn::IfThenElse(vanished, least(), joined.squared_deviations), Tag<T>(), into.plane<T>(0) + i);
      hn::Store(joined.offset, Tag<T>(), into.plane<T>(2) + i);
    }
  }

  static std::int64_t next_suspect(const Partials& results, std::int64_t from, std::int64_t width) {
    return next_where<T>(from, width, [&](std::int64_t place) HWY_ATTR {
      const V squares = hn::Load(Tag<T>(), results.plane<T>(0) + place);
      return hn::AndNot(is_zero(squares), may_have_left_range(squares));
    });
  }

  template <bool root>
  static void finish(const Partials& results, std::int64_t width, const Reducing& reducing) {
    T* const values = results.plane<T>(0);
    const double divisor = reducing.degrees_of_freedom(results.count);
    for (std::int64_t i = 0; i < width; ++i) {
      const double variance = (values[i] <= 0 ? 0 : values[i]) / divisor;
      values[i] = static_cast<T>(root ? std::sqrt(variance) : variance);
    }
  }

 private:
  static HWY_INLINE V least() { return hn::Set(Tag<T>(), std::numeric_limits<T>::denorm_min()); }

  template <class Walk>
  static HWY_INLINE bool in_one_pass(const Walk& /*walk*/, Moments<V>& /*moments*/) {
    return false;
  }

  /// A leaf's first rows take two passes. The second delays the loads, so distant rows are prefetched.
  static HWY_INLINE bool in_one_pass(const Across<T>& walk, Moments<V>& /*moments*/) {
    constexpr std::int64_t page_elements = 4096 / sizeof(T);
    for (std::int64_t row = 0; walk.pitch >= page_elements && row < walk.count; ++row)
      fetch_ahead<64>(walk.x + row * walk.pitch, 256);
    return false;
  }

  /// Measures a long row from the mean of a sample, which is nearly always close enough for little to cancel.
  /// Returns false if it wasn't, or if the row is short.
  static HWY_INLINE bool in_one_pass(const Along<T>& walk, Moments<V>& moments) {
    constexpr std::int64_t samples = 128;
    if (walk.count < 8 * samples) return false;
    constexpr std::int64_t rows = samples / lanes_of<T>;
    const Across<T> sample{walk.x, rows, walk.count / rows};
    const V center = hn::Set(
        Tag<T>(), walk.x[0] + join_lanes<SumFold>(sample.fold(DeviationFold<V>{{}, walk.first()})) / samples);
    const Deviations<V> deviations = walk.fold_in_lanes(DeviationsFold<V>{center});
    const T sum = join_lanes<SumFold>(deviations.sum);
    const T squares = join_lanes<SumFold>(deviations.squares);
    const T offset = sum / static_cast<T>(walk.count);
    moments = {center, hn::Set(Tag<T>(), offset), hn::Set(Tag<T>(), squares - sum * offset)};
    return sum * offset <= squares / 8 && std::isfinite(squares);
  }

  static HWY_INLINE Moments<V> load(const Partials& partials, std::int64_t place) {
    const Tag<T> d;
    return {hn::Load(d, partials.plane<T>(1) + place), hn::Load(d, partials.plane<T>(2) + place),
            hn::Load(d, partials.plane<T>(0) + place)};
  }
};

template <class T>
struct NormKernel {
  using V = Vector<T>;
  static constexpr std::int64_t planes = 3;
  static constexpr bool has_all_walks = true;
  enum Plane : std::uint8_t { plain, magnified, shrunk };

  template <class Walk>
  static HWY_INLINE void reduce(const Walk& walk, const Block& /*block*/, const Partials& results,
                                std::int64_t place) {
    const auto squares = Squares<V>::of(walk);
    Walk::store(squares.plain, results.plane<T>(plain) + place);
    Walk::store(squares.magnified, results.plane<T>(magnified) + place);
    Walk::store(squares.shrunk, results.plane<T>(shrunk) + place);
  }

  template <class Mask>
  static HWY_INLINE void update(const Across<T>& walk, const Partials& results, std::int64_t place,
                                Mask unseen) {
    const auto add = [&](Plane plane, V more) HWY_ATTR {
      T* const held = results.plane<T>(plane) + place;
      Across<T>::store_where(unseen, Across<T>::load(held) + more, held);
    };
    const auto squares = Squares<V>::of(walk);
    add(plain, squares.plain);
    if (HWY_LIKELY(hn::AllTrue(Tag<T>(), is_zero(squares.magnified + squares.shrunk)))) return;
    add(magnified, squares.magnified);
    add(shrunk, squares.shrunk);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    add_planes<T>(into, later, width, planes);
  }

  static void finish(const Partials& results, std::int64_t width, const Reducing& /*reducing*/) {
    const Tag<T> d;
    for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
      const Squares<V> squares{hn::Load(d, results.plane<T>(plain) + i),
                               hn::Load(d, results.plane<T>(magnified) + i),
                               hn::Load(d, results.plane<T>(shrunk) + i)};
      hn::Store(squares.root(), d, results.plane<T>(0) + i);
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
