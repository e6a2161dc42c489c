// The one loop that every elementwise formula runs in, with the panic check inside it.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/map.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/formulas-inl.hpp"
#include "backends/cpu/kernels/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

/// So many vectors are computed, checked and stored together.
constexpr std::int64_t group = 4;

/// A faster way to the same bits for inputs that it `covers`, whose results are known to be finite.
template <class Formula, class V>
struct Shortcut {
  static constexpr bool exists = false;
};

template <class V>
struct Shortcut<Exp, V> {
  static constexpr bool exists = true;

  static HWY_INLINE bool covers(V x0, V x1, V x2, V x3) {
    const auto largest = hn::Max(hn::Max(rank(x0), rank(x1)), hn::Max(rank(x2), rank(x3)));
    return hn::AllTrue(Signed(), largest < rank(constant<V>(Exponential<V>::tame_limit)));
  }
  static HWY_INLINE V apply(V x) { return Exponential<V>::tame(x); }

 private:
  using Signed = hn::RebindToSigned<hn::DFromV<V>>;
  /// Orders magnitudes, with NaN above them all.
  static HWY_INLINE auto rank(V x) { return hn::BitCast(Signed(), abs(x)); }
};

template <class V>
requires std::is_same_v < Lane<V>,
float > struct Shortcut<Log, V> {
  static constexpr bool exists = true;

  static HWY_INLINE bool covers(V x0, V x1, V x2, V x3) {
    const auto largest = hn::Max(hn::Max(rank(x0), rank(x1)), hn::Max(rank(x2), rank(x3)));
    return hn::AllTrue(hn::RebindToUnsigned<hn::DFromV<V>>(), largest < rank(hn::Inf(hn::DFromV<V>())));
  }
  static HWY_INLINE V apply(V x) { return log_of_normal(x, constant<V>(0)); }

 private:
  /// Wraps around, so that all but the normal, positive numbers rank at or above Inf.
  static HWY_INLINE auto rank(V x) { return bits(x) - bits(constant<V>(0x1p-126)); }
};

/// Reads a contiguous or a repeating operand with the same instructions, so that one loop serves all forms.
template <class T>
class Source {
  using D = hn::ScalableTag<T>;

 public:
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  using Spread = std::array<T, group * lanes>;

  HWY_INLINE Source(const std::byte* elements, bool repeats, Spread& spread)
      : first_(reinterpret_cast<const T*>(elements)), position_mask_(repeats ? 0 : -1) {
    if (!repeats) return;
    for (std::int64_t i = 0; i < group; ++i)
      hn::StoreU(hn::Set(D(), *first_), D(), spread.data() + i * lanes);
    first_ = spread.data();
  }

  [[nodiscard]] HWY_INLINE hn::Vec<D> load(std::int64_t position, std::int64_t vector) const {
    return hn::LoadU(D(), first_ + (position & position_mask_) + vector * lanes);
  }

  /// Lanes past `count` are 1, which no formula minds.
  [[nodiscard]] HWY_INLINE hn::Vec<D> load_some(std::int64_t position, std::int64_t count) const {
    if (count == lanes) return load(position, 0);
    std::array<T, lanes> padded;
    padded.fill(1);
    std::copy_n(first_ + (position & position_mask_), count, padded.data());
    return hn::LoadU(D(), padded.data());
  }

 private:
  const T* first_;
  std::int64_t position_mask_;
};

/// A sum is finite only if its terms are. One that overflows is a false alarm, which the driver dismisses.
template <class V>
HWY_INLINE bool looks_bad(V sum) {
  if constexpr (is_float<V>) {
    return !hn::AllFalse(hn::DFromV<V>(), hn::IsNaN(sum - sum));  // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

template <class V>
HWY_INLINE void store_group(V z0, V z1, V z2, V z3, Lane<V>* z, bool stream) {
  const hn::DFromV<V> d;
  constexpr std::int64_t lanes = Source<Lane<V>>::lanes;
  if (stream) {
    hn::Stream(z0, d, z);
    hn::Stream(z1, d, z + lanes);
    hn::Stream(z2, d, z + 2 * lanes);
    hn::Stream(z3, d, z + 3 * lanes);
  } else {
    // The hardware fetches ahead for loads, but less well for stores.
    constexpr std::uintptr_t ahead = 1024;
    for (std::uintptr_t byte = 0; byte + 64 <= group * sizeof(V); byte += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(z) + ahead + byte));
    }
    hn::StoreU(z0, d, z);
    hn::StoreU(z1, d, z + lanes);
    hn::StoreU(z2, d, z + 2 * lanes);
    hn::StoreU(z3, d, z + 3 * lanes);
  }
}

template <class Formula, class T, class... Sources>
HWY_INLINE std::int64_t map_loop(const MapSpan& span, const Sources&... sources) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  using Quick = Shortcut<Formula, V>;
  constexpr std::int64_t lanes = Source<T>::lanes;
  T* const z = reinterpret_cast<T*>(span.z);
  const std::int64_t count = span.count;
  const bool stream = span.stream;
  const bool watch = span.watch;

  std::int64_t i = 0;
  for (; i + group * lanes <= count; i += group * lanes) {
    if constexpr (Quick::exists) {
      if (HWY_LIKELY(Quick::covers(sources.load(i, 0)..., sources.load(i, 1)..., sources.load(i, 2)...,
                                   sources.load(i, 3)...))) {
        store_group(Quick::apply(sources.load(i, 0)...), Quick::apply(sources.load(i, 1)...),
                    Quick::apply(sources.load(i, 2)...), Quick::apply(sources.load(i, 3)...), z + i, stream);
        continue;
      }
    }
    const V z0 = Formula::apply(sources.load(i, 0)...);
    const V z1 = Formula::apply(sources.load(i, 1)...);
    const V z2 = Formula::apply(sources.load(i, 2)...);
    const V z3 = Formula::apply(sources.load(i, 3)...);
    if (is_float<V> && watch && HWY_UNLIKELY(looks_bad((z0 + z1) + (z2 + z3)))) return i;
    store_group(z0, z1, z2, z3, z + i, stream);
  }
  for (; i < count; i += lanes) {
    const std::int64_t some = std::min(lanes, count - i);
    const V result = Formula::apply(sources.load_some(i, some)...);
    if (watch && HWY_UNLIKELY(looks_bad(result))) return i;
    if (some == lanes) {
      hn::StoreU(result, d, z + i);
    } else {
      std::array<T, lanes> padded;
      hn::StoreU(result, d, padded.data());
      std::copy_n(padded.data(), some, z + i);
    }
  }
  return count;
}

template <class Formula, class T>
HWY_FLATTEN std::int64_t formula_kernel(const MapSpan& span) {
  HWY_ALIGN typename Source<T>::Spread x_spread;
  const Source<T> x(span.x, span.x_repeats, x_spread);
  if constexpr (requires { Formula::apply(x.load(0, 0)); }) {
    return map_loop<Formula, T>(span, x);
  } else {
    HWY_ALIGN typename Source<T>::Spread y_spread;
    return map_loop<Formula, T>(span, x, Source<T>(span.y, span.y_repeats, y_spread));
  }
}

using KernelsByDType = std::array<MapKernel, storable_dtype_count>;

template <class Formula, class... Integers>
constexpr KernelsByDType kernels_of() {
  KernelsByDType kernels{};
  kernels[index_of(DType::f32)] = formula_kernel<Formula, float>;
  kernels[index_of(DType::f64)] = formula_kernel<Formula, double>;
  if constexpr (Formula::takes_integers) {
    ((kernels[index_of(dtype_of<Integers>)] = formula_kernel<
          Formula, std::conditional_t<Formula::ignores_sign, std::make_unsigned_t<Integers>, Integers>>),
     ...);
  }
  return kernels;
}

template <class... Formulas>
constexpr std::array<KernelsByDType, sizeof...(Formulas)> table_of(FormulaList<Formulas...> /*list*/) {
  return {kernels_of<Formulas, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t,
                     std::int16_t, std::int32_t, std::int64_t>()...};
}

constexpr auto transform_table = table_of(Transforms());
constexpr auto pairwise_table = table_of(Pairwise());

MapKernel find_transform(FormulaId formula, DType compute) {
  return transform_table[formula][index_of(compute)];
}

MapKernel find_pairwise(FormulaId formula, DType compute) {
  return pairwise_table[formula][index_of(compute)];
}

const char* own_target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(find_transform);
HWY_EXPORT(find_pairwise);
HWY_EXPORT(own_target_name);

MapKernel transform_kernel(FormulaId formula, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_transform)(formula, compute);
}

MapKernel pairwise_kernel(FormulaId formula, DType compute) {
  return HWY_DYNAMIC_DISPATCH(find_pairwise)(formula, compute);
}

const char* target_name() { return HWY_DYNAMIC_DISPATCH(own_target_name)(); }

}  // namespace opx::cpu
#endif
