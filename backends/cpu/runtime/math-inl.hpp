// These elementary functions are opx's own. The guard toggles, since this is compiled once per target.
#if defined(OPX_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_MATH_INL
#undef OPX_MATH_INL
#else
#define OPX_MATH_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "backends/cpu/runtime/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

/// Applies a scalar function to each lane, for what has no vector instruction.
template <class Function, class V, class... More>
HWY_INLINE V lanewise(Function function, V x, More... more) {
  const hn::DFromV<V> d;
  constexpr std::size_t lanes = hn::MaxLanes(hn::DFromV<V>());
  std::array<Lane<V>, lanes*(1 + sizeof...(more))> values;
  hn::StoreU(x, d, values.data());
  (hn::StoreU(more, d, values.data() + lanes), ...);
  // Once it is unrolled, the compiler no longer vectorises it.
#pragma GCC unroll 1
  for (std::size_t i = 0; i < lanes; ++i) {
    if constexpr (sizeof...(more) == 0) {
      values[i] = static_cast<Lane<V>>(function(values[i]));
    } else {
      values[i] = static_cast<Lane<V>>(function(values[i], values[lanes + i]));
    }
  }
  return hn::LoadU(d, values.data());
}

template <auto function, class V, class... More>
HWY_INLINE V lanewise(V x, More... more) {
  return lanewise([](auto... values) HWY_ATTR { return function(values...); }, x, more...);
}

/// exp(x) = 2^n * exp(r), with r within ln(2) / 2 of zero.
template <class V>
class Exponential {
  static constexpr bool single = std::is_same_v<Lane<V>, float>;
  static constexpr int fraction_bits = std::numeric_limits<Lane<V>>::digits - 1;

 public:
  /// Adding this rounds a number to an integer, and leaves that in the low bits.
  static constexpr double rounder = single ? 0x1.8p23 : 0x1.8p52;
  /// The high part of ln(2) is short enough for its product with an exponent to be exact.
  static constexpr double ln2_high = single ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  static constexpr double ln2_low = single ? 0x1.7f7d1cp-20 : 0x1.a39ef35793c76p-33;
  /// Below this magnitude of x, the result is a normal number.
  static constexpr double tame_limit = single ? 86 : 700;

  /// Below this x, the result is 0.
  static constexpr double vanishing_limit = single ? -104 : -746;

  /// Gives the same bits as `anywhere`, for x within `tame_limit`.
  static HWY_INLINE V tame(V x) {
    const V shifted = nearest_power(x);
    return scaled(remainder(x, shifted - constant<V>(rounder)), shifted);
  }

  static HWY_INLINE V anywhere(V x) {
    // Clamping by comparisons lets a NaN through.
    const V low = constant<V>(vanishing_limit);
    const V high = constant<V>(single ? 89 : 710);
    x = hn::IfThenElse(x < low, low, hn::IfThenElse(x > high, high, x));
    // 2^n may not fit where the result does, so it is applied in two halves.
    const V round = constant<V>(rounder);
    const V n = nearest_power(x) - round;
    const V half = hn::MulAdd(n, constant<V>(0.5), round);
    const V rest = (n - (half - round)) + round;
    return remainder(x, n) * power_of_two(half) * power_of_two(rest);
  }

  /// Returns n + `rounder`.
  static HWY_INLINE V nearest_power(V x) {
    return mul_add(x, constant<V>(1.4426950408889634), constant<V>(rounder));
  }

  /// Returns x * 2^n, which must be a normal number, given n + `rounder`.
  static HWY_INLINE V scaled(V x, V shifted) {
    return from_bits<V>(bits(x) + bits_shifted_left<fraction_bits>(shifted));
  }

 private:
  static HWY_INLINE V power_of_two(V shifted) { return scaled(constant<V>(1), shifted); }

  /// exp(x - n * ln(2))
  static HWY_INLINE V remainder(V x, V n) {
    const V r = neg_mul_add(n, constant<V>(ln2_low), neg_mul_add(n, constant<V>(ln2_high), x));
    if constexpr (single) {  // The coefficients are a minimax fit.
      return polynomial(r, 1, 1, 0.49999994, 0.166665211, 0.0416682623, 0.00836867467, 0.00138210552);
    } else {  // The coefficients are Taylor's.
      return polynomial(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                        1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800);
    }
  }
};

/// A normal, positive number as 2^k * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
template <class V>
struct Binade {
  V k;
  V f;
};

template <class V>
HWY_INLINE Binade<V> binade_of(V x) {
  if constexpr (is_pair<V>) {
    const auto low = binade_of(x.low);
    const auto high = binade_of(x.high);
    return {{low.k, high.k}, {low.f, high.f}};
  } else if constexpr (sizeof(Lane<V>) == 4) {
    const auto above_root_half =
        hn::BitCast(hn::RebindToSigned<hn::DFromV<V>>(), bits(x) - bits(constant<V>(0.70710678)));
    const auto exponent = hn::ShiftRight<23>(above_root_half);
    return {hn::ConvertTo(hn::DFromV<V>(), exponent),
            from_bits<V>(bits(x) - hn::ShiftLeft<23>(bits(exponent))) - constant<V>(1)};
  } else {
    // AVX2 can neither convert signed 64-bit integers nor shift them, so the exponent keeps its bias.
    const auto one = bits(constant<V>(1));
    const auto exponent = hn::ShiftRight<52>(bits(x) + (one - bits(constant<V>(0.70710678))));
    return {from_bits<V>(exponent + bits(constant<V>(0x1p52))) - constant<V>(0x1p52 + 1023),
            from_bits<V>(bits(x) + one - hn::ShiftLeft<52>(exponent)) - constant<V>(1)};
  }
}

/// log(x * 2^-bias) for a normal, positive f32.
template <class V>
HWY_INLINE V log_of_normal(V x, V bias) {
  const Binade<V> binade = binade_of(x);
  const V k = binade.k - bias;
  // This is a minimax fit of (log(1 + f) - f) / f^2.
  const V curve = polynomial(binade.f, -0.499999881, 0.333333254, -0.250016093, 0.200020045, -0.166084111,
                             0.14180854, -0.132480666, 0.12912932, -0.0761903971);
  const V small = mul_add(binade.f * binade.f, curve, k * constant<V>(Exponential<V>::ln2_low));
  return mul_add(k, constant<V>(Exponential<V>::ln2_high), binade.f + small);
}

template <class V>
HWY_INLINE V log_f32(V x) {
  const hn::DFromV<V> d;
  const auto subnormal = x < constant<V>(0x1p-126);
  const V usual = log_of_normal(hn::IfThenElse(subnormal, x * constant<V>(0x1p23), x),
                                hn::IfThenElseZero(subnormal, constant<V>(23)));
  const V outside = hn::IfThenElse(x == hn::Zero(d), hn::Neg(hn::Inf(d)), hn::NaN(d));
  return hn::IfThenElse(x > hn::Zero(d), hn::IfThenElse(x < hn::Inf(d), usual, x), outside);
}

/// The lesser of x and `limit`, or NaN if x is.
template <class V>
HWY_INLINE V capped(V x, V limit) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(limit, x);  // If either is NaN, x86 returns the second operand.
#else
  return hn::IfThenElse(x > limit, limit, x);
#endif
}

/// With |x| = n * ln(2) / 2 + r, s = 2^n and t = tanh(r), the addition theorem gives
/// (s - 1 + (s + 1) * t) / (s + 1 + (s - 1) * t). A guess with few bits is taken out of that exactly, which
/// leaves a quotient too small for its rounding to matter.
template <class V>
HWY_INLINE V tanh_f32(V x) {
  constexpr double ln2 = 0.6931471805599453;
  const V one = constant<V>(1);
  const V magnitude = capped(hn::Abs(x), constant<V>(9.5));
  // Adding this rounds to quarters, and leaves the exponent field of s in the low bits.
  const V rounder = constant<V>(0x1.8p21 + 127. / 4);
  const V shifted = hn::MulAdd(magnitude, constant<V>(0.5 / ln2), rounder);
  const V quarter_n = shifted - rounder;
  const V s = from_bits<V>(hn::ShiftLeft<23>(bits(shifted)));
  const V r = hn::NegMulAdd(quarter_n, constant<V>(2 * ln2), magnitude);
  const V square = r * r;
  const V t = hn::MulAdd(r * square, polynomial(square, -0.33333325, 0.133316, -0.052907), r);
  const V below = s - one;
  const V above = s + one;
  const V guess = hn::Min(quarter_n, one);
  const V rest = hn::MulAdd(hn::NegMulAdd(guess, below, above), t, hn::NegMulAdd(guess, above, below));
  return hn::CopySignToAbs(guess + rest / hn::MulAdd(below, t, above), x);
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
