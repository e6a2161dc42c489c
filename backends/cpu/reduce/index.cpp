// An index reduction finds a block's extreme first, and then its first position if it can still win.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduce/index.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include "backends/cpu/reduce/walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

template <class Fold, class T>
struct IndexKernel {
  using V = Vector<T>;
  static constexpr std::int64_t planes = 2;
  enum Plane : std::uint8_t { position, key };

  static HWY_INLINE void reduce(const Along<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const V best = walk.fold(Fold());
    std::int64_t found = 0;
    if (std::isnan(hn::GetLane(best))) {
      found = walk.find([](V x) HWY_ATTR { return is_nan(x); });
    } else if (block.rivals == nullptr || beats(block.rivals->plane<T>(key)[place], hn::GetLane(best)) == 0) {
      found = walk.find([&](V x) HWY_ATTR { return Fold::key(x) == best; });
    }
    results.plane<std::int64_t>(position)[place] = block.first_index + found * block.index_stride;
    Along<T>::store(best, results.plane<T>(key) + place);
  }

  static HWY_INLINE void reduce(const Across<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    using Count = hwy::MakeUnsigned<T>;
    const Tag<Count> d;
    const V best = walk.fold(Fold());
    auto passed = hn::Zero(d);  // It counts the rows before the first that equals `best`.
    auto searching = hn::Set(d, 1);
    const std::int64_t searched =
        block.rivals != nullptr && all_lose(best, block.rivals->plane<T>(key) + place) ? 0 : walk.count;
    for (std::int64_t row = 0; row + 1 < searched; ++row) {
      searching = hn::IfThenZeroElse(hn::RebindMask(d, reaches(walk.row(row), best)), searching);
      passed = passed + searching;
    }
    std::array<Count, lanes_of<T>> rows;
    hn::StoreU(passed, d, rows.data());
    std::int64_t* const positions = results.plane<std::int64_t>(position) + place;
    for (std::int64_t i = 0; i < lanes_of<T>; ++i) {
      positions[i] = block.first_index + static_cast<std::int64_t>(rows[i]) * block.index_stride;
    }
    Across<T>::store(best, results.plane<T>(key) + place);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    merge_planes(into.plane<T>(key), into.plane<std::int64_t>(position), later.plane<T>(key),
                 later.plane<std::int64_t>(position), width);
  }

 private:
  static HWY_INLINE bool all_lose(V keys, const T* rivals) {
    const V others = hn::LoadU(Tag<T>(), rivals);
    return hn::AllTrue(Tag<T>(), Fold::wants_greatest ? others > keys : others < keys);
  }

  static HWY_INLINE auto reaches(V x, V best) {
    if constexpr (is_float<V>) {
      return hn::Or(Fold::key(x) == best, hn::IsNaN(x));
    } else {
      return Fold::key(x) == best;
    }
  }

  /// Has no branch, so that the calling loop is vectorised.
  static HWY_INLINE unsigned beats(T challenger, T holder) {
    const auto ahead =
        static_cast<unsigned>(Fold::wants_greatest ? challenger > holder : challenger < holder);
    return ahead |
           (static_cast<unsigned>(std::isnan(challenger)) & static_cast<unsigned>(!std::isnan(holder)));
  }

  /// Blocks come in memory order, which needn't be the order of positions, so a tie compares the positions.
  static HWY_INLINE void merge_planes(T* HWY_RESTRICT keys, std::int64_t* HWY_RESTRICT positions,
                                      const T* HWY_RESTRICT later_keys,
                                      const std::int64_t* HWY_RESTRICT later_positions, std::int64_t width) {
    for (std::int64_t i = 0; i < width; ++i) {
      const T held = keys[i];
      const T offered = later_keys[i];
      const std::int64_t held_at = positions[i];
      const std::int64_t offered_at = later_positions[i];
      const bool take =
          (beats(offered, held) | (static_cast<unsigned>(offered_at < held_at) & ~beats(held, offered))) != 0;
      keys[i] = take ? offered : held;
      positions[i] = take ? offered_at : held_at;
    }
  }
};

template <class T>
Reducer index_in(Reduction reduction) {
  if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, std::int64_t>) {
    if (reduction == Reduction::argamin) return make_reducer<IndexKernel<MinMagnitudeFold, T>, T>(DType::i64);
    if (reduction == Reduction::argamax) return make_reducer<IndexKernel<MaxMagnitudeFold, T>, T>(DType::i64);
  }
  if (reduction == Reduction::argmax) return make_reducer<IndexKernel<MaxFold, T>, T>(DType::i64);
  return make_reducer<IndexKernel<MinFold, T>, T>(DType::i64);
}

Reducer find_index(Reduction reduction, DType compute) {
  return visit_compute_dtype(compute, [reduction]<class T>(T /*type*/) { return index_in<T>(reduction); });
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_index);

Reducer index_reducer(Reduction reduction, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_index)(reduction, compute);
}

}  // namespace opx::cpu
#endif
