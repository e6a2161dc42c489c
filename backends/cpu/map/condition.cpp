// These kernels test elements against a condition's intervals, for `match`, `count` and similar ops.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map/condition.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include "backends/cpu/reduce/walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

/// Integers are tested as unsigned: x - low wraps to above high - low exactly when x is outside.
template <class T>
class Tester {
  using V = Vector<T>;
  using Mask = hn::Mask<Tag<T>>;

 public:
  HWY_INLINE explicit Tester(const Intervals& condition)
      : ends_(condition.ends.begin()),
        end_count_(condition.ends.size()),
        low_(end(0)),
        high_(end(1)),
        flip_(hn::FirstN(Tag<T>(), condition.inverted ? lanes_of<T> : 0)) {}

  [[nodiscard]] HWY_INLINE Mask holds(V x) const {
    Mask found = inside(x, low_, high_);
    for (std::size_t i = 2; HWY_UNLIKELY(i < end_count_); i += 2)
      found = hn::Or(found, inside(x, end(i), end(i + 1)));
    return hn::Xor(found, flip_);
  }

  /// Returns unsigned lanes of 1 where the condition holds, and 0 elsewhere.
  [[nodiscard]] HWY_INLINE auto flags(V x) const {
    const hn::RebindToUnsigned<Tag<T>> d;
    return hn::IfThenElseZero(hn::RebindMask(d, holds(x)), hn::Set(d, 1));
  }

 private:
  [[nodiscard]] HWY_INLINE V end(std::size_t index) const {
    return from_bits<V>(
        hn::Set(hn::RebindToUnsigned<Tag<T>>(), static_cast<hwy::MakeUnsigned<T>>(ends_[index])));
  }

  static HWY_INLINE Mask inside(V x, V low, V high) {
    if constexpr (is_float<V>) {
      return hn::And(x >= low, x <= high);
    } else {
      return hn::Not(x - low > high - low);
    }
  }

  const std::int64_t* ends_;
  std::size_t end_count_;
  V low_;
  V high_;
  Mask flip_;
};

template <class T>
HWY_INLINE void store_flags(const Tester<T>& tester, const T* x, std::uint8_t* z) {
  store_mask(Tag<T>(), tester.holds(hn::LoadU(Tag<T>(), x)), z);
}

template <class T>
HWY_FLATTEN std::int64_t match(const MapSpan& span) {
  const Tester<T> tester(*span.condition);
  const T* const x = reinterpret_cast<const T*>(span.x);
  auto* const z = reinterpret_cast<std::uint8_t*>(span.z);
  const std::int64_t count = span.count;
  std::int64_t i = 0;
  for (; i + lanes_of<T> <= count; i += lanes_of<T>) store_flags(tester, x + i, z + i);
  if (i < count) {
    std::array<T, lanes_of<T>> padded{};
    std::array<std::uint8_t, lanes_of<T>> flags{};
    std::copy(x + i, x + count, padded.data());
    store_flags(tester, padded.data(), flags.data());
    std::copy_n(flags.data(), count - i, z + i);
  }
  return count;
}

template <class T>
struct CountFold : SumFold {
  const Tester<T>& tester;
  [[nodiscard]] HWY_INLINE Vector<T> step(Vector<T> total, Vector<T> x) const {
    return total + hn::IfThenElseZero(tester.holds(x), constant<Vector<T>>(1));
  }
};

template <class T>
struct CountKernel {
  static constexpr std::int64_t planes = 1;

  static HWY_INLINE void reduce(const Along<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Tag<T> d;
    const Tester<T> tester(*block.reducing->condition);
    if constexpr (sizeof(T) >= 4) {  // Lanes this wide can count a row's elements.
      results.plane<std::int64_t>(0)[place] =
          static_cast<std::int64_t>(hn::GetLane(walk.fold(CountFold<T>{{}, tester})));
      return;
    }
    std::size_t total = 0;
    std::int64_t i = 0;
    for (; i + lanes_of<T> <= walk.count; i += lanes_of<T>)
      total += hn::CountTrue(d, tester.holds(hn::LoadU(d, walk.x + i)));
    if (i < walk.count) {
      const LastVector<T> last(i, walk.count);
      total += hn::CountTrue(d, hn::And(last.unseen, tester.holds(hn::LoadU(d, walk.x + last.position))));
    }
    results.plane<std::int64_t>(0)[place] = static_cast<std::int64_t>(total);
  }

  static HWY_INLINE void reduce(const Across<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const hn::RebindToUnsigned<Tag<T>> d;
    const Tester<T> tester(*block.reducing->condition);
    auto totals = hn::Zero(d);
    for (std::int64_t row = 0; row < walk.count; ++row) totals = totals + tester.flags(walk.row(row));
    std::array<hwy::MakeUnsigned<T>, lanes_of<T>> counts;
    hn::StoreU(totals, d, counts.data());
    std::copy(counts.begin(), counts.end(), results.plane<std::int64_t>(0) + place);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    auto* const left = into.plane<std::int64_t>(0);
    const auto* const right = later.plane<std::int64_t>(0);
    for (std::int64_t i = 0; i < width; ++i) left[i] += right[i];
  }
};

/// Finds whether an element meets the condition or, for `all`, whether one fails it.
template <class T, bool all>
struct WitnessKernel {
  using Flag = hwy::MakeUnsigned<T>;
  static constexpr std::int64_t planes = 1;

  static HWY_INLINE void reduce(const Along<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Tester<T> tester(*block.reducing->condition);
    results.plane<Flag>(0)[place] =
        walk.find([&](Vector<T> x) HWY_ATTR { return witnesses(tester, x); }) >= 0;
  }

  static HWY_INLINE void reduce(const Across<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Tag<Flag> d;
    const Tester<T> tester(*block.reducing->condition);
    auto found = witnesses(tester, walk.first());
    for (std::int64_t row = 1; row < walk.count; ++row)
      found = hn::Or(found, witnesses(tester, walk.row(row)));
    hn::StoreU(hn::IfThenElseZero(hn::RebindMask(d, found), hn::Set(d, 1)), d,
               results.plane<Flag>(0) + place);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    auto* const left = into.plane<Flag>(0);
    const auto* const right = later.plane<Flag>(0);
    for (std::int64_t i = 0; i < width; ++i) left[i] |= right[i];
  }

  static Reducer reducer() {
    Reducer made = make_reducer<WitnessKernel, T>(dtype_of<Flag>, all ? invert_flags : nullptr);
    made.is_settled = [](const Partials& results, std::int64_t width) {
      return std::count(results.plane<Flag>(0), results.plane<Flag>(0) + width, Flag{0}) == 0;
    };
    return made;
  }

 private:
  static HWY_INLINE auto witnesses(const Tester<T>& tester, Vector<T> x) {
    return all ? hn::Not(tester.holds(x)) : tester.holds(x);
  }

  static void invert_flags(const Partials& results, std::int64_t width, const Reducing& /*reducing*/) {
    auto* const flags = results.plane<Flag>(0);
    for (std::int64_t i = 0; i < width; ++i) flags[i] ^= 1U;
  }
};

bool has_found_all(const Partials& results, std::int64_t width) {
  return std::count(results.plane<std::int64_t>(0), results.plane<std::int64_t>(0) + width, -1) == 0;
}

void first_if_none(const Partials& results, std::int64_t width, const Reducing& /*reducing*/) {
  auto* const positions = results.plane<std::int64_t>(0);
  for (std::int64_t i = 0; i < width; ++i) positions[i] = std::max<std::int64_t>(positions[i], 0);
}

/// Finds the position of the first or the last match, or -1.
template <class T, bool last>
struct FindKernel {
  using Count = hwy::MakeUnsigned<T>;
  using Counts = std::array<Count, lanes_of<T>>;
  static constexpr std::int64_t planes = 1;

  static HWY_INLINE void reduce(const Along<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Tester<T> tester(*block.reducing->condition);
    if constexpr (!last) {
      results.plane<std::int64_t>(0)[place] =
          position(walk.find([&](Vector<T> x) HWY_ATTR { return tester.holds(x); }), block);
      return;
    }
    const std::int64_t last_start = std::max<std::int64_t>(walk.count - lanes_of<T>, 0);
    const std::int64_t width = std::min(walk.count, lanes_of<T>);
    std::int64_t found = -1;
    for (std::int64_t done = 0; found < 0 && done < walk.count; done += lanes_of<T>) {
      const std::int64_t start = std::max<std::int64_t>(last_start - done, 0);
      const auto x = hn::LoadU(Tag<T>(), walk.x + start);
      if (hn::AllFalse(Tag<T>(), tester.holds(x))) continue;
      Counts flags;
      hn::StoreU(tester.flags(x), Tag<Count>(), flags.data());
      for (std::int64_t lane = 0; lane < width; ++lane) {
        if (flags[lane] != 0) found = start + lane;
      }
    }
    results.plane<std::int64_t>(0)[place] = position(found, block);
  }

  static HWY_INLINE void reduce(const Across<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Tag<Count> d;
    const Tester<T> tester(*block.reducing->condition);
    auto from_one = hn::Zero(d);
    for (std::int64_t step = 0; step < walk.count; ++step) {
      const std::int64_t row = last ? step : walk.count - 1 - step;
      from_one = select(hn::RebindMask(d, tester.holds(walk.row(row))),
                        hn::Set(d, static_cast<Count>(row + 1)), from_one);
    }
    Counts rows;
    hn::StoreU(from_one, d, rows.data());
    for (std::int64_t lane = 0; lane < lanes_of<T>; ++lane)
      results.plane<std::int64_t>(0)[place + lane] =
          position(static_cast<std::int64_t>(rows[lane]) - 1, block);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    // As an unsigned number, -1 comes after every position.
    using Position = std::conditional_t<last, std::int64_t, std::uint64_t>;
    auto* const left = into.plane<Position>(0);
    const auto* const right = later.plane<Position>(0);
    for (std::int64_t i = 0; i < width; ++i)
      left[i] = last ? std::max(left[i], right[i]) : std::min(left[i], right[i]);
  }

 private:
  static std::int64_t position(std::int64_t found, const Block& block) {
    return found < 0 ? -1 : block.first_index + found * block.index_stride;
  }
};

template <class T>
using Tested = std::conditional_t<std::is_floating_point_v<T>, T, hwy::MakeUnsigned<T>>;

MapKernel find_match(DType compute) {
  return visit_compute_dtype(compute, []<class T>(T /*type*/) -> MapKernel { return match<Tested<T>>; });
}

Reducer find_reducer(Reduction reduction, DType compute) {
  return visit_compute_dtype(compute, [reduction]<class Given>(Given /*type*/) {
    using T = Tested<Given>;
    if (reduction == Reduction::any) return WitnessKernel<T, false>::reducer();
    if (reduction == Reduction::all) return WitnessKernel<T, true>::reducer();
    if (reduction == Reduction::count) return make_reducer<CountKernel<T>, T>(DType::i64);
    if (reduction == Reduction::last_index) return make_reducer<FindKernel<T, true>, T>(DType::i64);
    Reducer first =
        make_reducer<FindKernel<T, false>, T>(DType::i64, finds_extreme(reduction) ? first_if_none : nullptr);
    first.is_settled = has_found_all;
    return first;
  });
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_match);
HWY_EXPORT(find_reducer);

MapKernel match_kernel(DType compute) { return HWY_DYNAMIC_DISPATCH(find_match)(compute); }

Reducer match_reducer(Reduction reduction, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_reducer)(reduction, compute);
}

}  // namespace opx::cpu
#endif
