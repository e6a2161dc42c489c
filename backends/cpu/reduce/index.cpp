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
  static constexpr std::int64_t planes = 3;
  /// Across rows, `earlier_rows` counts the rows of each later block that lie before the position. Only
  /// blocks that interleave have any.
  enum Plane : std::uint8_t { position, key, earlier_rows };

  static HWY_INLINE void reduce(const Along<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const V best = walk.fold(Quickest<Fold, T>());
    std::int64_t found = 0;
    if (std::isnan(hn::GetLane(best))) {
      found = walk.find([](V x) HWY_ATTR { return is_nan(x); });
    } else if (block.rivals == nullptr || beats(block.rivals->plane<T>(key)[place], hn::GetLane(best)) == 0) {
      found = walk.find([&](V x) HWY_ATTR { return Fold::key(x) == best; });
    }
    results.plane<std::int64_t>(position)[place] = block.first_index + found * block.index_stride;
    Along<T>::store(best, results.plane<T>(key) + place);
  }

  /// If `results` are those of earlier blocks, they are updated where this one beats them.
  static HWY_INLINE void reduce(const Across<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Tag<Count> d;
    const V best = walk.fold(Quickest<Fold, T>());
    T* const keys = results.plane<T>(key) + place;
    Count* const earlier = results.plane<Count>(earlier_rows) + place;
    // The best wins if it is in one of this many leading rows.
    constexpr std::int64_t lost = max_rows_across;
    auto winning_rows = hn::Set(d, Count{lost});
    const V held = Across<T>::load(keys);
    if (results.count > 0) {
      if (HWY_LIKELY(hn::AllTrue(Tag<T>(), is_behind(best, held)))) return;
      const auto leads = [&](V one, V other) HWY_ATTR {
        return hn::RebindMask(d, either(is_behind(other, one), hn::AndNot(is_nan(other), is_nan(one))));
      };
      winning_rows = select(leads(best, held), winning_rows,
                            hn::IfThenZeroElse(leads(held, best), hn::LoadU(d, earlier)));
      if (hn::AllTrue(d, winning_rows == hn::Zero(d))) return;
    }
    const Vector<Count> found = rows_before(walk, best);
    const auto wins = found < winning_rows;
    Across<T>::store(select(hn::RebindMask(Tag<T>(), wins), best, held), keys);
    Across<Count>::store_where(wins, block.index_stride > 1 ? found : hn::Zero(d), earlier);
    std::array<Count, lanes_of<T>> rows;
    hn::StoreU(select(wins, found, hn::Set(d, Count{lost})), d, rows.data());
    std::int64_t* const positions = results.plane<std::int64_t>(position) + place;
#pragma GCC unroll 1  // Unrolled, it wouldn't be vectorised.
    for (std::int64_t i = 0; i < lanes_of<T>; ++i) {
      const auto row = static_cast<std::int64_t>(rows[i]);
      const std::int64_t keeps = -static_cast<std::int64_t>(row == lost);
      positions[i] = (positions[i] & keeps) | ((block.first_index + row * block.index_stride) & ~keeps);
    }
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    merge_planes(into.plane<T>(key), into.plane<std::int64_t>(position), later.plane<T>(key),
                 later.plane<std::int64_t>(position), width);
  }

 private:
  using Count = hwy::MakeUnsigned<T>;

  static HWY_INLINE auto is_behind(V keys, V others) {
    return Fold::wants_greatest ? keys < others : keys > others;
  }

  /// Counts the rows before the first whose key is `best`.
  static HWY_INLINE Vector<Count> rows_before(const Across<T>& walk, V best) {
    const Tag<Count> d;
    const bool has_nan = !hn::AllFalse(Tag<T>(), is_nan(best));
    auto passed = hn::Zero(d);
    auto searching = hn::Set(d, 1);
    for (std::int64_t row = 0; row + 1 < walk.count; ++row) {
      const V x = walk.row(row);
      auto reaches = Fold::key(x) == best;
      if (HWY_UNLIKELY(has_nan)) reaches = either(reaches, is_nan(x));
      searching = hn::IfThenZeroElse(hn::RebindMask(d, reaches), searching);
      passed = passed + searching;
    }
    return passed;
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
