// Testing elements against a condition's intervals, for match and count.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/condition.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include "backends/cpu/kernels/walk-inl.hpp"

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

  /// 1 where it holds, else 0, in unsigned lanes.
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
  const hn::Rebind<std::uint8_t, Tag<T>> bytes;
  const auto flags = tester.flags(hn::LoadU(Tag<T>(), x));
  if constexpr (sizeof(T) == 1) {
    hn::StoreU(flags, bytes, z);
  } else {
    hn::StoreU(hn::TruncateTo(bytes, flags), bytes, z);
  }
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
struct CountKernel {
  static constexpr std::int64_t planes = 1;

  static HWY_INLINE void reduce(const Along<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Tag<T> d;
    const Tester<T> tester(*block.condition);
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
    const Tester<T> tester(*block.condition);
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

template <class T>
using Tested = std::conditional_t<std::is_floating_point_v<T>, T, hwy::MakeUnsigned<T>>;

MapKernel find_match(DType compute) {
  return visit_compute_dtype(compute, []<class T>(T /*type*/) -> MapKernel { return match<Tested<T>>; });
}

Reducer find_count(DType compute) {
  return visit_compute_dtype(compute, []<class T>(T /*type*/) {
    return make_reducer<CountKernel<Tested<T>>, Tested<T>>(DType::i64);
  });
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_match);
HWY_EXPORT(find_count);

MapKernel match_kernel(DType compute) { return HWY_DYNAMIC_DISPATCH(find_match)(compute); }

Reducer count_reducer(DType compute) { return HWY_DYNAMIC_DISPATCH(find_count)(compute); }

}  // namespace opx::cpu
#endif
