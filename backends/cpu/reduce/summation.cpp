// These kernels run backends/formulas/reduce/summations.inc, and walk two operands in step.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduce/summation.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <complex>
#include <cstring>

#include "backends/cpu/reduce/walk-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

#include "backends/formulas/reduce/summations.inc"

template <class F, class T>
struct SummationKernel {
  using V = Vector<T>;
  /// Only the common summations of two operands do, which keeps the build short.
  static constexpr bool takes_records = std::is_same_v<F, Dot> || std::is_same_v<F, Manhattan> ||
                                        std::is_same_v<F, Euclidean> ||
                                        std::is_base_of_v<CosineSimilarity, F>;
  static constexpr bool is_complex = !std::is_same_v<decltype(F::answer(Sums<V>(), V(), V())), V>;
  static constexpr std::int64_t parts = is_complex ? 2 : 1;
  /// After the sums, a mean has a sample of each part's values. Complex answers are twice as wide as a sum,
  /// so `finish` gathers them in the last two planes.
  static constexpr std::int64_t planes = F::sum_count + (F::is_mean || is_complex ? parts : 0);

  static HWY_INLINE void reduce(const Along<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    constexpr std::int64_t lanes = lanes_of<T>;
    constexpr std::int64_t chain_count = F::sum_count == 1 ? 4 : 2;
    const T* const y = reinterpret_cast<const T*>(block.y) + place * block.y_pitch;
    const V p = constant<V>(block.reducing->parameter);
    const LastVector<T> last(walk.count - walk.count % lanes, walk.count);
    Sums<V> total = zeros();
    std::int64_t i = 0;
    while (i + chain_count * lanes <= walk.count) {
      Sums<V> chains[4]{zeros(), zeros(), zeros(), zeros()};
      const std::int64_t end = std::min(walk.count, i + Along<T>::longest_chain * chain_count * lanes);
      for (; i + chain_count * lanes <= end; i += chain_count * lanes) {
#pragma GCC unroll 4
        for (std::int64_t k = 0; k < chain_count; ++k)
          chains[k] = F::join(chains[k], terms(walk.x + i + k * lanes, y + i + k * lanes, p));
      }
      for (std::int64_t k = 0; k < chain_count; ++k) total = F::join(total, chains[k]);
    }
#pragma GCC unroll 1
    for (; i < walk.count; i += lanes) {
      const bool is_whole = i + lanes <= walk.count;
      const std::int64_t position = is_whole ? i : last.position;
      Sums<V> more = terms(walk.x + position, y + position, p);
      if (!is_whole) {
        const auto unseen = [&](V term) HWY_ATTR { return hn::IfThenElseZero(last.unseen, term); };
        more = {unseen(more.first), unseen(more.second), unseen(more.third)};
      }
      total = F::join(total, more);
    }
    for_each_sum(total, [&](V sum, std::int64_t plane)
                            HWY_ATTR { results.plane<T>(plane)[place] = join_lanes<SumFold>(sum); });
    keep_samples(walk, Along<T>{y, walk.count}, block, results, place);
  }

  static HWY_INLINE void reduce(const Across<T>& walk, const Block& block, const Partials& results,
                                std::int64_t place) {
    const Across<T> y{reinterpret_cast<const T*>(block.y) + place, walk.count, block.y_pitch};
    const V p = constant<V>(block.reducing->parameter);
    Sums<V> total = zeros();
#pragma GCC unroll 1
    for (std::int64_t row = 0; row < walk.count; ++row)
      total = F::join(total, F::terms(walk.row(row), y.row(row), p));
    store_across(total, results, place);
    keep_samples(walk, y, block, results, place);
  }

  /// Takes the fields of records, whose count is known.
  static HWY_INLINE void reduce(const Across<T>& x, const Across<T>& y, const Block& block,
                                const Partials& results, std::int64_t place) {
    const V p = constant<V>(block.reducing->parameter);
    Sums<V> total = zeros();
    for (std::int64_t row = 0; row < x.count; ++row)
      total = F::join(total, F::terms(x.row(row), y.row(row), p));
    store_across(total, results, place);
  }

  static void merge(const Partials& into, const Partials& later, std::int64_t width) {
    add_planes<T>(into, later, width, F::sum_count);
    for (std::int64_t i = 0; skips_nan && i < width; i += lanes_of<T>) {
      const V sample = sample_at(into, 0, i);
      if (!hn::AllFalse(Tag<T>(), is_nan(sample)))
        hn::Store(select(is_nan(sample), sample_at(later, 0, i), sample), Tag<T>(),
                  into.plane<T>(F::sum_count) + i);
    }
  }

  static HWY_FLATTEN std::int64_t next_suspect(const Partials& results, std::int64_t from,
                                               std::int64_t width) requires F::may_leave_range {
    return next_where<T>(from, width, [&](std::int64_t place) HWY_ATTR {
      const Sums<V> sums = sums_at(results, place);
      if constexpr (F::is_mean) {
        const auto misses = [&](V mean, std::int64_t part) HWY_ATTR {
          const V sample = sample_at(results, part, place);
          return hn::AndNot(abs(mean) == abs(sample), is_within_rounding(mean, sample));
        };
        const auto mean = F::answer(sums, constant<V>(static_cast<double>(results.count)), constant<V>(0));
        if constexpr (is_complex) {
          return either(F::is_suspect(sums), either(misses(mean.re, 0), misses(mean.im, 1)));
        } else {
          return either(F::is_suspect(sums), misses(mean, 0));
        }
      } else {
        return F::is_suspect(sums);
      }
    });
  }

  static HWY_FLATTEN void finish(const Partials& results, std::int64_t width, const Reducing& reducing) {
    const Tag<T> d;
    const V count = constant<V>(static_cast<double>(results.count));
    for (std::int64_t i = 0; i < width; i += lanes_of<T>) {
      const auto answer = F::answer(sums_at(results, i), count, constant<V>(reducing.parameter));
      if constexpr (is_complex) {
        hn::StoreInterleaved2(answer.re, answer.im, d, results.plane<T>(2) + 2 * i);
      } else {
        hn::Store(answer, d, results.plane<T>(0) + i);
      }
    }
    if (is_complex)
      std::memcpy(results.data, results.plane<T>(2), static_cast<std::size_t>(2 * width) * sizeof(T));
  }

 private:
  static constexpr bool skips_nan = std::is_same_v<F, NanMean>;

  static HWY_INLINE Sums<V> zeros() { return {hn::Zero(Tag<T>()), hn::Zero(Tag<T>()), hn::Zero(Tag<T>())}; }

  static HWY_INLINE Sums<V> terms(const T* x, const T* y, V p) {
    return F::terms(hn::LoadU(Tag<T>(), x), hn::LoadU(Tag<T>(), y), p);
  }

  static HWY_INLINE void store_across(const Sums<V>& total, const Partials& results, std::int64_t place) {
    for_each_sum(total, [&](V sum, std::int64_t plane)
                            HWY_ATTR { Across<T>::store(sum, results.plane<T>(plane) + place); });
  }

  static HWY_INLINE Sums<V> sums_at(const Partials& results, std::int64_t place) {
    const auto sum = [&](std::int64_t plane) HWY_ATTR {
      return hn::Load(Tag<T>(), results.plane<T>(std::min<std::int64_t>(plane, F::sum_count - 1)) + place);
    };
    return {sum(0), sum(1), sum(2)};
  }

  static HWY_INLINE V sample_at(const Partials& results, std::int64_t part, std::int64_t place) {
    return hn::Load(Tag<T>(), results.plane<T>(F::sum_count + part) + place);
  }

  /// Only the first block that has a value is sampled, and `merge` keeps that sample.
  template <class Walk>
  static HWY_INLINE void keep_samples(const Walk& x, const Walk& y, const Block& block,
                                      const Partials& results, std::int64_t place) {
    if constexpr (F::is_mean) {
      const auto lacks = [](V sample)
                             HWY_ATTR { return skips_nan && !hn::AllFalse(Tag<T>(), is_nan(sample)); };
      if (block.rivals != nullptr && !lacks(Walk::load(block.rivals->plane<T>(F::sum_count) + place))) return;
      const V ends = common_of_ends(x);
      Walk::store(lacks(ends) ? x.fold(CommonValueFold()) : ends, results.plane<T>(F::sum_count) + place);
      if (is_complex) Walk::store(common_of_ends(y), results.plane<T>(F::sum_count + 1) + place);
    }
  }

  template <class Visitor>
  static HWY_INLINE void for_each_sum(const Sums<V>& sums, Visitor visit) {
    visit(sums.first, 0);
    if (F::sum_count > 1) visit(sums.second, 1);
    if (F::sum_count > 2) visit(sums.third, 2);
  }
};

template <class F, class T>
Reducer reducer_of() {
  using Kernel = SummationKernel<F, T>;
  Reducer reducer =
      make_reducer<Kernel, T>(Kernel::is_complex ? dtype_of<std::complex<T>> : dtype_of<T>, Kernel::finish);
  if constexpr (Kernel::takes_records && HWY_TARGET != HWY_SCALAR)
    reducer.across_records = reduce_records<Kernel, T>;
  return reducer;
}

template <class T, class... Formulas>
Reducer summation_in(FormulaId summation, FormulaList<Formulas...> /*list*/) {
  static constexpr std::array makers{reducer_of<Formulas, T>...};
  return makers[summation]();
}

Reducer find_summation(FormulaId summation, DType compute) {
  return compute == DType::f32 ? summation_in<float>(summation, Summations())
                               : summation_in<double>(summation, Summations());
}

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_summation);

Reducer summation_reducer(FormulaId summation, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_summation)(summation, compute);
}

}  // namespace opx::cpu
#endif
