// A shortcut is a faster way to a formula's result, for the inputs that programs mostly have. Whether a lane
// takes it depends on that lane alone, so its bits don't depend on its neighbours.
//
// A shortcut tests its input's range in every mode, so the panic check is needed only outside that range. Its
// last bits may differ from the formula's, so code that needs an op's bits must call `formula_kernel`, and
// not the formula's `apply`.
#if defined(OPX_SHORTCUTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_SHORTCUTS_INL
#undef OPX_SHORTCUTS_INL
#else
#define OPX_SHORTCUTS_INL
#endif

#include <hwy/highway.h>

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/runtime/fma_math-inl.hpp"
#include "backends/cpu/runtime/formulas-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

#include "backends/formulas/elementwise/all.inc"

/// `covers` gives the `Coverage` of one vector, within which the results are known to be finite. `apply`
/// takes a `VectorPair` too, and must survive any input.
template <class Formula, class T>
struct Shortcut {
  static constexpr bool exists = false;
  static constexpr bool has_own_bits = false;
};

/// `own_bits` says that the shortcut's results may differ from the formula's in their last bits.
template <bool own_bits>
struct ShortcutWith {
  static constexpr bool exists = true;
  static constexpr bool has_own_bits = own_bits;
};

/// The lanes whose rank is below a limit. One comparison serves several vectors, by their greatest rank.
template <class V>
struct Coverage {
  using D = hn::DFromV<V>;
  using Signed = hn::RebindToSigned<D>;

  [[nodiscard]] HWY_INLINE auto lanes() const { return hn::RebindMask(D(), rank < limit); }
  [[nodiscard]] HWY_INLINE bool is_whole() const { return hn::AllTrue(Signed(), rank < limit); }

  /// The other must have the same limit.
  [[nodiscard]] HWY_INLINE Coverage with(const Coverage& other) const {
    // AVX2 has no maximum of 64-bit integers, and only their high halves matter.
    const std::conditional_t<HWY_TARGET == HWY_AVX2, hn::ScalableTag<std::int32_t>, Signed> words;
    return {hn::BitCast(Signed(), hn::Max(hn::BitCast(words, rank), hn::BitCast(words, other.rank))), limit};
  }

  hn::Vec<Signed> rank;
  /// Of 64 bits, the low 32 must be zeros.
  hn::Vec<Signed> limit;
};

/// Covers the magnitudes below the limit for x's type, and no NaN.
template <class V>
HWY_INLINE Coverage<V> magnitudes_below(V x, double f32_limit, double f64_limit) {
  const typename Coverage<V>::Signed whole;
  return {hn::BitCast(whole, abs(x)), hn::BitCast(whole, constant<V>(is_f32<V> ? f32_limit : f64_limit))};
}

template <class V>
HWY_INLINE Coverage<V> tame_for_exp(V x) {
  return magnitudes_below(x, Exponential<V>::tame_limit, Exponential<V>::tame_limit);
}

template <class V>
HWY_INLINE Coverage<V> normal_and_positive(V x) {
  // The sum wraps around, so that as a signed integer every other value comes after these.
  const typename Coverage<V>::Signed whole;
  const auto shift = bits(constant<V>(-0.0)) - bits(constant<V>(is_f32<V> ? 0x1p-126 : 0x1p-1022));
  return {hn::BitCast(whole, bits(x) + shift), hn::BitCast(whole, bits(hn::Inf(hn::DFromV<V>())) + shift)};
}

template <class V, class Mask>
HWY_INLINE Coverage<V> marked_by(Mask mask) {
  const typename Coverage<V>::Signed whole;
  return {hn::VecFromMask(whole, hn::RebindMask(whole, mask)), hn::Zero(whole)};
}

template <class T>
struct Shortcut<Exp, T> : ShortcutWith<false> {
  static HWY_INLINE auto covers(auto x) { return tame_for_exp(x); }
  template <class V>
  static HWY_INLINE V apply(V x) {
    return Exponential<V>::tame(x);
  }
};

template <>
struct Shortcut<Log, float> : ShortcutWith<false> {
  static HWY_INLINE auto covers(auto x) { return normal_and_positive(x); }
  template <class V>
  static HWY_INLINE V apply(V x) {
    return log_of_normal(x, constant<V>(0));
  }
};

/// `Power` with an exponent of 0.5, which differs from `sqrt` at -0 and at -Inf.
struct HalfPower : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return select(is_inf(x), abs(x), sqrt(x) + constant<V>(0));
  }
};

struct ThirdPower : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return pow(x, constant<V>(3));
  }
};

template <class Formula, class V, class... More>
HWY_NOINLINE HWY_FLATTEN V apply_with_shortcut(V x, More... more) {
  using Quick = Shortcut<Formula, Lane<V>>;
  if constexpr (Quick::has_own_bits) {
    const auto covered = Quick::covers(x, more...);
    const V quick = Quick::apply(x, more...);
    return covered.is_whole() ? quick : select(covered.lanes(), quick, Formula::apply(x, more...));
  } else {
    return Formula::apply(x, more...);
  }
}

/// Computes `exp` of a vector that its shortcut doesn't cover. Mostly that holds the -Inf of a mask, for
/// which the general formula would underflow slowly.
template <class V>
HWY_INLINE V exp_of_masked(V x) {
  const auto vanishes = x < constant<V>(Exponential<V>::vanishing_limit);
  const V rest = hn::IfThenZeroElse(vanishes, x);
  return hn::IfThenZeroElse(vanishes, HWY_LIKELY(tame_for_exp(rest).is_whole())
                                          ? Exponential<V>::tame(rest)
                                          : apply_with_shortcut<Exp>(rest));
}

/// `Power` on floats. The commonest exponents need no logarithm, and give the same bits from an array as from
/// a number.
struct FloatPower : Binary<floats> {
  template <class V>
  static auto needs_logarithm(V y) {
    return invert(either(either(y == constant<V>(2), y == constant<V>(3)),
                         either(y == constant<V>(0.5), y == constant<V>(-1))));
  }

  template <class V>
  static V apply(V x, V y) {
    const auto anywhere = [](auto mask) HWY_ATTR { return either_anywhere<V>(mask, mask); };
    V z = x * x;
    if (const auto is = y == constant<V>(3); anywhere(is))
      z = select(is, apply_with_shortcut<ThirdPower>(x), z);
    if (const auto is = y == constant<V>(0.5); anywhere(is)) z = select(is, HalfPower::apply(x), z);
    if (const auto is = y == constant<V>(-1); anywhere(is)) z = select(is, Reciprocal::apply(x), z);
    if (const auto is = needs_logarithm(y); anywhere(is)) z = select(is, pow(x, y), z);
    return z;
  }
};

// The other targets serve old processors, and aren't worth the time that these take to compile.
#if HWY_NATIVE_FMA

template <>
struct Shortcut<Log, double> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return normal_and_positive(x); }
  static HWY_INLINE auto apply(auto x) { return with_fma::log_f64(x); }
};

template <class T>
struct Shortcut<Log2, T> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return normal_and_positive(x); }
  static HWY_INLINE auto apply(auto x) { return with_fma::binary_log(x); }
};

template <class T>
struct Shortcut<Log1p, T> : ShortcutWith<true> {
  template <class V>
  static HWY_INLINE auto covers(V x) {
    return marked_by<V>(both(x > constant<V>(-1), x < constant<V>(is_f32<V> ? 0x1p23 : 0x1p52)));
  }
  static HWY_INLINE auto apply(auto x) { return with_fma::log_of_one_plus(x); }
};

template <>
struct Shortcut<Expm1, double> : ShortcutWith<true> {
  /// Further out, subtracting 1 from a power of two would round.
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(x, 36, 36); }
  static HWY_INLINE auto apply(auto x) {
    const auto parts = with_fma::exp_less_one(x);
    // A zero keeps its sign.
    return with_fma::times_sign_of(with_fma::magnitude_of(parts.high + parts.low), x);
  }
};

template <>
struct Shortcut<Erfc, float> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(x, HUGE_VAL, HUGE_VAL); }
  static HWY_INLINE auto apply(auto x) { return with_fma::erfc_f32(x); }
};

template <>
struct Shortcut<Erfc, double> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(x, 26, 26); }
  static HWY_INLINE auto apply(auto x) { return with_fma::erfc_f64(x); }
};

template <>
struct Shortcut<Tanh, double> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(x, HUGE_VAL, HUGE_VAL); }
  static HWY_INLINE auto apply(auto x) { return with_fma::tanh_f64(x); }
};

template <class T>
struct Shortcut<Erf, T> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(x, HUGE_VAL, HUGE_VAL); }
  static HWY_INLINE auto apply(auto x) {
    if constexpr (sizeof(T) == 4) {
      return with_fma::erf_f32(x);
    } else {
      return with_fma::erf_f64(x);
    }
  }
};

template <bool is_cosine>
struct SineShortcut : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(x, 0x1p32, 0x1p20); }
  template <class V>
  static HWY_INLINE V apply(V x) {
    if constexpr (is_f32<V>) {
      return with_fma::sine_f32<is_cosine>(x);
    } else {
      return with_fma::sine_f64<is_cosine>(x);
    }
  }
};

template <class T>
struct Shortcut<Sin, T> : SineShortcut<false> {};

template <class T>
struct Shortcut<Cos, T> : SineShortcut<true> {};

template <class T>
struct Shortcut<ThirdPower, T> : ShortcutWith<true> {
  /// The rounding error of the square must not underflow.
  template <class V>
  static HWY_INLINE auto covers(V x) {
    return marked_by<V>(both(magnitudes_below(x, 0x1p42, 0x1p341).lanes(),
                             either(is_zero(x), abs(x) > constant<V>(is_f32<V> ? 0x1p-38 : 0x1p-330))));
  }
  static HWY_INLINE auto apply(auto x) { return with_fma::cube(x); }
};

template <class T>
struct Shortcut<FloatPower, T> : ShortcutWith<true> {
  template <class V>
  static HWY_INLINE auto covers(V x, V y) {
    const auto is_real = both(normal_and_positive(abs(x)).lanes(), either(x > constant<V>(0), rint(y) == y));
    // This bounds the result's exponent.
    const V reach = mul_add(abs(binade_of(abs(x)).k), y, y);
    return marked_by<V>(
        both(both(is_real, magnitudes_below(reach, 125, 1000).lanes()), FloatPower::needs_logarithm(y)));
  }
  static HWY_INLINE auto apply(auto x, auto y) { return with_fma::power(x, y); }
};

/// Returns exp(-abs(x)).
template <class V>
HWY_INLINE V tame_decay(V x) {
  return Exponential<V>::tame(per_vector([](auto each) HWY_ATTR { return negate(abs(each)); }, x));
}

template <class T>
struct Shortcut<Sigmoid, T> : ShortcutWith<false> {
  static HWY_INLINE auto covers(auto x) { return tame_for_exp(x); }
  template <class V>
  static HWY_INLINE V apply(V x) {
    // At -0, the decay is 1.
    const V one = constant<V>(1);
    const V decay = tame_decay(x);
    return per_vector([](auto sign, auto yes, auto no)
                          HWY_ATTR { return hn::IfNegativeThenElse(sign, yes, no); },
                      x, decay, one) /
           (one + decay);
  }
};

/// Serves a formula that multiplies x by the sigmoid of `Gate::argument(x)`.
template <class Gate>
struct GatedShortcut : ShortcutWith<false> {
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(Gate::argument(x), 80, 700); }
  template <class V>
  static HWY_INLINE V apply(V x) {
    return x * Shortcut<Sigmoid, Lane<V>>::apply(Gate::argument(x));
  }
};

template <class T>
struct Shortcut<Swish, T> : GatedShortcut<Swish> {};

template <class T>
struct Shortcut<PreciseGelu, T> : GatedShortcut<PreciseGelu> {};

template <class T>
struct Shortcut<SigmoidGelu, T> : GatedShortcut<SigmoidGelu> {};

template <class T>
struct Shortcut<ExactGelu, T> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return magnitudes_below(x, 13, 37); }
  static HWY_INLINE auto apply(auto x) { return with_fma::gelu(x); }
};

template <class T>
struct Shortcut<Softplus, T> : ShortcutWith<true> {
  static HWY_INLINE auto covers(auto x) { return tame_for_exp(x); }
  template <class V>
  static HWY_INLINE V apply(V x) {
    return with_fma::greater_of(x, constant<V>(0)) + with_fma::log1p_of_fraction(tame_decay(x));
  }
};

#endif

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
