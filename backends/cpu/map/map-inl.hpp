// The elementwise formulas run in these loops, which have the panic check inside them.
//
// A formula has one loop for each compute type. Numbers, broadcast operands, streaming stores and the panic
// check are flags of that loop, and only hot formulas and those with a shortcut are unrolled. Both keep the
// build short.
#if defined(OPX_MAP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_MAP_INL
#undef OPX_MAP_INL
#else
#define OPX_MAP_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>

#include "array/elements/convert.hpp"
#include "backends/cpu/map/shortcuts-inl.hpp"
#include "backends/cpu/runtime/halves-inl.hpp"
#include "backends/cpu/runtime/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

/// The number of vectors that a hot formula computes, checks and stores together.
inline constexpr std::int64_t group = 4;

/// The vector type, loads and stores for elements of type T.
template <class T>
struct Vectors {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());

  static HWY_INLINE V of(T value) { return hn::Set(D(), value); }
  static HWY_INLINE V load(const T* from) { return hn::LoadU(D(), from); }
  static HWY_INLINE void store(V values, T* to) { hn::StoreU(values, D(), to); }
  static HWY_INLINE void stream(V values, T* to) { hn::Stream(values, D(), to); }
  /// Returns a vector that is non-finite if `values` will be once they are stored.
  static HWY_INLINE V witness(V values) { return values; }
};

template <Half T>
struct Vectors<T> : Vectors<float> {
  using Narrow = hn::Rebind<std::uint16_t, D>;

  static HWY_INLINE V of(T value) { return hn::Set(D(), widen(value)); }
  static HWY_INLINE V load(const T* from) { return widen_lanes<T>(D(), hn::LoadU(Narrow(), &from->bits)); }
  static HWY_INLINE void store(V values, T* to) { hn::StoreU(narrow_lanes<T>(values), Narrow(), &to->bits); }
  static HWY_INLINE void stream(V values, T* to) { hn::Stream(narrow_lanes<T>(values), Narrow(), &to->bits); }
  /// The factor takes the least number that rounds to Inf just past the largest f32.
  static HWY_INLINE V witness(V values) {
    return values * constant<V>(std::is_same_v<T, Float16> ? 0x1.002p112 : 0x1.01p0);
  }
};

template <class T>
struct Vectors<std::complex<T>> {
  using D = hn::ScalableTag<T>;
  using V = Complex<hn::Vec<D>>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());

  static HWY_INLINE V of(std::complex<T> value) {
    return {hn::Set(D(), value.real()), hn::Set(D(), value.imag())};
  }
  static HWY_INLINE V load(const std::complex<T>* from) {
    V values = of(0);
    hn::LoadInterleaved2(D(), reinterpret_cast<const T*>(from), values.re, values.im);
    return values;
  }
  static HWY_INLINE V witness(V values) { return values; }
  static HWY_INLINE void store(V values, std::complex<T>* to) {
    hn::StoreInterleaved2(values.re, values.im, D(), reinterpret_cast<T*>(to));
  }
};

/// Reads a contiguous or a repeating operand with the same instructions, so that one loop serves all forms.
template <class T, std::int64_t vectors>
class Source {
  static constexpr std::int64_t lanes = Vectors<T>::lanes;

 public:
  using Copies = std::array<std::byte, vectors * lanes * sizeof(T)>;

  HWY_INLINE Source(const std::byte* elements, bool repeats, Copies& storage)
      : first_(reinterpret_cast<const T*>(elements)), step_(repeats ? 0 : 1) {
    if (!repeats) return;
    auto* const copies = reinterpret_cast<T*>(storage.data());
    for (std::int64_t i = 0; i < vectors; ++i) Vectors<T>::store(Vectors<T>::of(*first_), copies + i * lanes);
    first_ = copies;
  }

  [[nodiscard]] HWY_INLINE auto load(std::int64_t position, std::int64_t vector) const {
    return Vectors<T>::load(first_ + position * step_ + vector * lanes);
  }

 private:
  const T* first_;
  std::int64_t step_;
};

/// A sum is finite only if its terms are. One that overflows is a false positive, which the driver dismisses.
template <class V>
HWY_INLINE bool looks_bad(V sum) {
  if constexpr (is_float<V>) {
    return !hn::AllFalse(hn::DFromV<V>(), hn::IsNaN(sum - sum));  // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

template <class V>
HWY_INLINE bool looks_bad(Complex<V> value) {
  return looks_bad(value.re + value.im);
}

template <class V, class T>
HWY_INLINE void store_group(V z0, V z1, V z2, V z3, T* z, bool stream) {
  constexpr std::int64_t lanes = Vectors<T>::lanes;
  // A loop that waits for memory can spare a jump, and one in the cache can't.
  if (HWY_UNLIKELY(stream)) {
    Vectors<T>::stream(z0, z);
    Vectors<T>::stream(z1, z + lanes);
    Vectors<T>::stream(z2, z + 2 * lanes);
    Vectors<T>::stream(z3, z + 3 * lanes);
  } else {
    Vectors<T>::store(z0, z);
    Vectors<T>::store(z1, z + lanes);
    Vectors<T>::store(z2, z + 2 * lanes);
    Vectors<T>::store(z3, z + 3 * lanes);
  }
}

/// Under a sanitizer, shortcuts take one vector at a time. Instrumenting a `VectorPair` takes too long.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || HWY_IS_ASAN || HWY_IS_TSAN
inline constexpr bool pairs_vectors = false;
#else
inline constexpr bool pairs_vectors = true;
#endif

/// Only real floats have shortcuts.
template <class Formula, class T>
using ShortcutFor = Shortcut<std::conditional_t<std::is_floating_point_v<T>, Formula, void>, T>;

/// Computes one vector. Beside a shortcut this is the rare way, so one copy serves.
template <class Formula, class T, class V, class... Values>
HWY_INLINE auto apply_formula(const V* parameters, Values... values) {
  if constexpr (std::is_same_v<Formula, Exp> && ShortcutFor<Formula, T>::exists) {
    return exp_of_masked(values...);
  } else if constexpr (ShortcutFor<Formula, T>::exists) {
    return apply_with_shortcut<Formula>(values...);
  } else {
    return evaluate<Formula>(parameters, values...);
  }
}

/// Returns the number of elements done: all that fill whole groups, unless a group looked bad.
template <class Formula, class T, class... Sources>
HWY_INLINE std::int64_t map_groups(const MapSpan& span, const Sources&... sources) {
  using V = typename Vectors<T>::V;
  using Quick = ShortcutFor<Formula, T>;
  constexpr std::int64_t lanes = Vectors<T>::lanes;
  T* const z = reinterpret_cast<T*>(span.z);
  const std::int64_t count = span.count;
  const bool stream = span.stream;
  // The hardware fetches ahead for loads, but less well for stores.
  constexpr std::uintptr_t ahead = 1024;
  auto fetched = reinterpret_cast<std::uintptr_t>(span.fetched[0]);
  if (fetched == 0 && !stream) fetched = reinterpret_cast<std::uintptr_t>(z) + ahead;
  const auto also_fetched = reinterpret_cast<std::uintptr_t>(span.fetched[1]);
  const auto fetch = [](std::uintptr_t first, std::int64_t position) HWY_ATTR __attribute__((always_inline)) {
    for (std::uintptr_t byte = 0; byte + 64 <= group * lanes * sizeof(T); byte += 64)
      __builtin_prefetch(reinterpret_cast<const void*>(first + position * sizeof(T) + byte));
  };
  const auto witness = [](V values) HWY_ATTR { return Vectors<T>::witness(values); };
  const bool watch = span.watch;

  std::int64_t i = 0;
  for (; i + group * lanes <= count; i += group * lanes) {
    if (fetched != 0) fetch(fetched, i);
    if (__builtin_expect_with_probability(also_fetched != 0, 0, 0.99)) fetch(also_fetched, i);
    if constexpr (Quick::exists && pairs_vectors) {
      const auto covers = [&](std::int64_t vector)
                              HWY_ATTR { return Quick::covers(sources.load(i, vector)...); };
      if (HWY_LIKELY(covers(0).with(covers(1)).with(covers(2).with(covers(3))).is_whole())) {
        const auto results = Quick::apply(pair_of(pair_of(sources.load(i, 0), sources.load(i, 1)),
                                                  pair_of(sources.load(i, 2), sources.load(i, 3)))...);
        store_group(results.low.low, results.low.high, results.high.low, results.high.high, z + i, stream);
        continue;
      }
    }
    constexpr const V* no_parameters = nullptr;
    const V z0 = apply_formula<Formula, T>(no_parameters, sources.load(i, 0)...);
    const V z1 = apply_formula<Formula, T>(no_parameters, sources.load(i, 1)...);
    const V z2 = apply_formula<Formula, T>(no_parameters, sources.load(i, 2)...);
    const V z3 = apply_formula<Formula, T>(no_parameters, sources.load(i, 3)...);
    if (is_float<V> && watch &&
        HWY_UNLIKELY(looks_bad((witness(z0) + witness(z1)) + (witness(z2) + witness(z3)))))
      return i;
    store_group(z0, z1, z2, z3, z + i, stream);
  }
  return i;
}

template <class Formula, class T>
using ResultOf = std::conditional_t<
    Formula::has(gives_mask), std::uint8_t,
    std::conditional_t<Formula::has(gives_part) && ComplexElement<T>, hn::TFromD<typename Vectors<T>::D>, T>>;

template <class Formula, class T>
inline constexpr bool is_unrolled =
    (Formula::has(hot) && !ComplexElement<T>) || ShortcutFor<Formula, T>::exists;

/// AVX2 narrows the masks of a group of vectors for little more than it takes for one.
template <class Formula, class T>
inline constexpr bool unrolls_masks =
    HWY_TARGET == HWY_AVX2&& Formula::has(gives_mask) && std::is_floating_point_v<T>;

#if HWY_TARGET == HWY_AVX2
/// Stores a group of vectors as `bool`s. Each lane has all of its bits set, or none. Packing keeps each half
/// of a vector apart, and Highway would put them in order after every step, not just the last.
template <class V>
HWY_INLINE void store_masks(V z0, V z1, V z2, V z3, std::uint8_t* z) {
  const __m256i low = _mm256_packs_epi32(bits(z0).raw, bits(z1).raw);
  const __m256i high = _mm256_packs_epi32(bits(z2).raw, bits(z3).raw);
  if constexpr (sizeof(Lane<V>) == 4) {
    const __m256i flags = _mm256_abs_epi8(_mm256_packs_epi16(low, high));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(z), _mm256_permutevar8x32_epi32(flags, order));
  } else {
    const __m256i words = _mm256_packs_epi32(low, high);
    const __m256i flags = _mm256_abs_epi8(_mm256_packs_epi16(words, words));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(z),
                     _mm_unpacklo_epi16(_mm256_castsi256_si128(flags), _mm256_extracti128_si256(flags, 1)));
  }
}
#endif

/// Returns the number of elements done: all that fill whole vectors, unless a vector looked bad.
template <class Formula, class T, class... Sources>
HWY_INLINE std::int64_t map_vectors(const MapSpan& span, const Sources&... sources) {
  using Result = ResultOf<Formula, T>;
  constexpr std::int64_t lanes = Vectors<T>::lanes;
  auto* const z = reinterpret_cast<Result*>(span.z);
  const std::int64_t count = span.count;
  const bool watch = span.watch;

  std::int64_t i = 0;
  if constexpr (is_unrolled<Formula, T>) {
    i = map_groups<Formula, T>(span, sources...);
    if (i + group * lanes <= count) return i;
  }
  static constexpr Parameters none{};
  const Parameters& given = span.parameters != nullptr ? *span.parameters : none;
  const typename Vectors<T>::V parameters[]{
      Vectors<T>::of(given[0].as<T>()), Vectors<T>::of(given[1].as<T>()), Vectors<T>::of(given[2].as<T>())};
#if HWY_TARGET == HWY_AVX2
  if constexpr (unrolls_masks<Formula, T>) {
    for (; i + group * lanes <= count; i += group * lanes) {
      const auto test = [&](std::int64_t vector) HWY_ATTR {
        return hn::VecFromMask(typename Vectors<T>::D(),
                               apply_formula<Formula, T>(parameters, sources.load(i, vector)...));
      };
      store_masks(test(0), test(1), test(2), test(3), z + i);
    }
  }
#endif
#pragma GCC unroll 1
  for (; i + lanes <= count; i += lanes) {
    const auto result = apply_formula<Formula, T>(parameters, sources.load(i, 0)...);
    if constexpr (Formula::has(gives_mask)) {
      store_mask(typename Vectors<T>::D(), result, z + i);
    } else {
      if (watch && HWY_UNLIKELY(looks_bad(Vectors<Result>::witness(result)))) return i;
      Vectors<Result>::store(result, z + i);
    }
  }
  return i;
}

/// Runs the kernel once more, for the elements after `done`, which don't fill a vector. The other lanes hold
/// earlier elements or repeat these, so they add no NaN or Inf of their own. One copy of this serves all
/// formulas.
HWY_NOINLINE inline std::int64_t map_last(MapKernel kernel, const MapSpan& span, std::int64_t done,
                                          std::int64_t lanes, std::int64_t size, std::int64_t result_size) {
  const std::int64_t rest = span.count - done;
  if (done > 0 && span.z != span.x && span.z != span.y && span.z != span.w) {
    const std::int64_t start = span.count - lanes;
    const auto end_of = [&](const std::byte* input, bool repeats) {
      return input == nullptr || repeats ? input : input + start * size;
    };
    MapSpan last = span;
    last.x = end_of(span.x, span.x_repeats);
    last.y = end_of(span.y, span.y_repeats);
    last.w = end_of(span.w, span.w_repeats);
    last.z += start * result_size;
    last.count = lanes;
    return kernel(last) < lanes ? done : span.count;
  }
  HWY_ALIGN std::array<std::array<std::byte, 2 * max_vector_bytes>, slot_count> storage;
  const auto pad = [&](Slot slot, const std::byte* input, bool repeats) -> const std::byte* {
    if (input == nullptr || repeats) return input;
    std::byte* const padded = storage[slot].data();
    std::memcpy(padded, input + done * size, static_cast<std::size_t>(rest * size));
    for (std::int64_t filled = rest; filled < lanes; filled *= 2)
      std::memcpy(padded + filled * size, padded,
                  static_cast<std::size_t>(std::min(filled, lanes - filled) * size));
    return padded;
  };
  MapSpan last = span;
  last.x = pad(x_slot, span.x, span.x_repeats);
  last.y = pad(y_slot, span.y, span.y_repeats);
  last.w = pad(w_slot, span.w, span.w_repeats);
  last.z = storage[z_slot].data();
  last.count = lanes;
  if (kernel(last) < lanes) return done;
  std::memcpy(span.z + done * result_size, last.z, static_cast<std::size_t>(rest * result_size));
  return span.count;
}

template <class Formula, class T>
HWY_NOINLINE HWY_FLATTEN std::int64_t map_span(const MapSpan& span) {
  using Input = Source<T, is_unrolled<Formula, T> || unrolls_masks<Formula, T> ? group : 1>;
  constexpr std::int64_t lanes = Vectors<T>::lanes;
  HWY_ALIGN std::array<typename Input::Copies, Formula::inputs> copies;
  const Input x(span.x, span.x_repeats, copies[0]);
  std::int64_t done = 0;
  if constexpr (Formula::inputs == 1) {
    done = map_vectors<Formula, T>(span, x);
  } else if constexpr (Formula::inputs == 2) {
    done = map_vectors<Formula, T>(span, x, Input(span.y, span.y_repeats, copies[1]));
  } else {
    done = map_vectors<Formula, T>(span, x, Input(span.y, span.y_repeats, copies[1]),
                                   Input(span.w, span.w_repeats, copies[2]));
  }
  if (done == span.count || done + lanes <= span.count) return done;
  return map_last(map_span<Formula, T>, span, done, lanes, sizeof(T), sizeof(ResultOf<Formula, T>));
}

/// Picks the loop of the form that the parameter names.
template <class T>
std::int64_t map_gelu(const MapSpan& span) {
  const auto chosen = span.parameters != nullptr ? static_cast<int>((*span.parameters)[0].as<T>()) : 0;
  if (chosen == Gelu::by_tanh) return map_span<PreciseGelu, T>(span);
  return chosen == Gelu::by_sigmoid ? map_span<SigmoidGelu, T>(span) : map_span<ExactGelu, T>(span);
}

/// Picks a quicker loop with the same bits, if the exponent is one number that has one.
template <class T>
std::int64_t map_power(const MapSpan& span) {
  T exponent = 0;
  if (span.y_repeats) std::memcpy(&exponent, span.y, sizeof(T));
  if (exponent == 3) return map_span<ThirdPower, T>(span);
  if (exponent == T{0.5}) return map_span<HalfPower, T>(span);
  if (exponent != 2 && exponent != -1) return map_span<FloatPower, T>(span);
  MapSpan arithmetic = span;
  arithmetic.y = span.x;
  arithmetic.y_repeats = span.x_repeats;
  if (exponent == 2) return map_span<Multiply, T>(arithmetic);
  const T one = 1;
  arithmetic.x = reinterpret_cast<const std::byte*>(&one);
  arithmetic.x_repeats = true;
  return map_span<Divide, T>(arithmetic);
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
