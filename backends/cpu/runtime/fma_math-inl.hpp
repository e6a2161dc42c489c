// These elementary functions serve the arguments that programs mostly have, and map/shortcuts-inl.hpp says
// which those are. They rely on a multiply-add that rounds once, which can recover the rounding error of a
// product. Each takes a vector or a `VectorPair`. Unless a comment says otherwise, the coefficients are
// minimax fits.
#if defined(OPX_FMA_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_FMA_MATH_INL
#undef OPX_FMA_MATH_INL
#else
#define OPX_FMA_MATH_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "backends/cpu/runtime/erf_table.hpp"
#include "backends/cpu/runtime/math-inl.hpp"

#if HWY_NATIVE_FMA
HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE::with_fma {

/// A number that is held as the sum of two floats, the second much the smaller.
template <class V>
struct TwoFloats {
  V high;
  V low;
};

/// Dekker's sum, which is exact if `large` is 0 or has at least the exponent of `small`.
template <class V>
HWY_INLINE TwoFloats<V> exact_sum(V large, V small) {
  const V high = large + small;
  return {high, (large - high) + small};
}

/// Returns `large` + x * y. The rounded sum must differ from `large` by an exact float.
template <class V>
HWY_INLINE TwoFloats<V> exact_mul_add(V x, V y, V large) {
  const V high = mul_add(x, y, large);
  return {high, mul_add(x, y, large - high)};
}

/// Returns what rounding took from `product`, which is x * y.
template <class V>
HWY_INLINE V product_error(V x, V y, V product) {
  return per_vector([](auto a, auto b, auto c) HWY_ATTR { return hn::MulSub(a, b, c); }, x, y, product);
}

template <class V>
HWY_INLINE V magnitude_of(V x) {
  return per_vector([](auto each) HWY_ATTR { return hn::Abs(each); }, x);
}

/// Negates x where the sign bit of `sign` is set.
template <class V>
HWY_INLINE V times_sign_of(V x, V sign) {
  return per_vector(
      [](auto each, auto other)
          HWY_ATTR { return hn::Xor(each, hn::And(other, hn::SignBit(hn::DFromV<decltype(each)>()))); },
      x, sign);
}

template <class V>
HWY_INLINE V lesser_of(V x, V y) {
  return per_vector([](auto a, auto b) HWY_ATTR { return hn::Min(a, b); }, x, y);
}

template <class V>
HWY_INLINE V greater_of(V x, V y) {
  return per_vector([](auto a, auto b) HWY_ATTR { return hn::Max(a, b); }, x, y);
}

/// Negates x where the integer in the low bits of `shifted` is odd.
template <class V>
HWY_INLINE V negated_where_odd(V x, V shifted) {
  return per_vector(
      [](auto each, auto whole) HWY_ATTR {
        return from_bits<decltype(each)>(
            hn::Xor(bits(each), bits_shifted_left<8 * sizeof(Lane<V>) - 1>(whole)));
      },
      x, shifted);
}

/// Converts f32 to f64, which takes twice the vectors.
template <class V>
HWY_INLINE auto to_f64(V x) {
  return per_vector(
      [](auto each) HWY_ATTR {
        const hn::Half<hn::DFromV<decltype(each)>> half;
        const hn::Rebind<double, decltype(half)> wide;
        return pair_of(hn::PromoteTo(wide, hn::LowerHalf(half, each)),
                       hn::PromoteTo(wide, hn::UpperHalf(half, each)));
      },
      x);
}

template <class V>
HWY_INLINE auto to_f32(VectorPair<V> x) {
  if constexpr (is_pair<V>) {
    return pair_of(to_f32(x.low), to_f32(x.high));
  } else {
    const hn::Rebind<float, hn::DFromV<V>> half;
    return hn::Combine(hn::Twice<decltype(half)>(), hn::DemoteTo(half, x.high), hn::DemoteTo(half, x.low));
  }
}

/// (exp(r) - 1 - r) / r^2 in f64, for r within ln(2) / 2 of zero.
template <class V>
HWY_INLINE V exp_curve(V r) {
  return polynomial(r, 0.5, 0.1666666666666668, 0.04166666666666642, 0.008333333333319277,
                    0.0013888888889029148, 0.00019841269891833442, 2.4801587031367376e-05,
                    2.7557238714225543e-06, 2.75575221166528e-07, 2.5110872145370595e-08,
                    2.08397186423606e-09);
}

/// Returns x - n * ln(2), where `shifted` holds n as `Exponential::nearest_power` gives it.
template <class V>
HWY_INLINE TwoFloats<V> exp_remainder(TwoFloats<V> x, V shifted) {
  using Exp = Exponential<V>;
  const V n = shifted - constant<V>(Exp::rounder);
  return exact_sum(neg_mul_add(n, constant<V>(Exp::ln2_high), x.high),
                   neg_mul_add(n, constant<V>(Exp::ln2_low), x.low));
}

/// log(1 + f) is 2 * atanh(u / 2), for u = f / (1 + f / 2). The second part is what the first leaves of f.
template <class V>
HWY_INLINE TwoFloats<V> atanh_argument(V f) {
  const V half = f * constant<V>(0.5);
  const V u = f / (half + constant<V>(1));
  return {u, neg_mul_add(u, half, f - u)};
}

/// Returns the part of log(1 + f) that is beyond u, plus `more`. `curve` is (2 * atanh(u / 2) - u) / u^3.
template <class V>
HWY_INLINE V log_beyond(TwoFloats<V> u, V curve, V more) {
  return mul_add(u.high * u.high * u.high, curve, mul_add(u.low, polynomial(u.high, 1, -0.5), more));
}

/// Returns k * ln(2) + x, without the product of k and the low part of ln(2).
template <class V>
HWY_INLINE TwoFloats<V> plus_binades(V x, V k) {
  return exact_sum(k * constant<V>(Exponential<V>::ln2_high), x);
}

/// Returns the `curve` of `log_beyond`, for the f of a `Binade`.
template <class V>
HWY_INLINE V binade_log_curve(V u) {
  if constexpr (sizeof(Lane<V>) == 4) {  // The coefficients are Taylor's.
    return polynomial(u * u, 1. / 12, 1. / 80, 1. / 448, 1. / 2304);
  } else {
    return polynomial(u * u, 0.08333333333333419, 0.012499999999815747, 0.002232142870569657,
                      0.0004340273141196856, 8.878695780437582e-05, 1.869376519241034e-05,
                      4.515727020632964e-06);
  }
}

/// Does the same for f from -0.5 to 1.
template <class V>
HWY_INLINE V wide_log_curve(V u) {
  if constexpr (sizeof(Lane<V>) == 4) {
    return polynomial(u * u, 0.0833333433, 0.0124996714, 0.0022355637, 0.000418824522, 0.000118386997);
  } else {
    return polynomial(u * u, 0.08333333333333288, 0.01250000000004883, 0.002232142855308456,
                      0.00043402781181852405, 8.877804714989534e-05, 1.878241898956385e-05,
                      4.059142541384811e-06, 9.236088067730921e-07, 1.5908582401974526e-07,
                      8.114673401947042e-08);
  }
}

/// Returns k * ln(2) + log(1 + f), given f's `atanh_argument`.
template <class V>
HWY_INLINE V log_from_parts(V k, TwoFloats<V> u, V curve) {
  const TwoFloats<V> sum = plus_binades(u.high, k);
  return sum.high + log_beyond(u, curve, mul_add(k, constant<V>(Exponential<V>::ln2_low), sum.low));
}

template <class V>
HWY_INLINE V log_f64(V x) {
  const Binade<V> binade = binade_of(x);
  const TwoFloats<V> u = atanh_argument(binade.f);
  return log_from_parts(binade.k, u, binade_log_curve(u.high));
}

/// log(1 + f), for f from 0 to 1.
template <class V>
HWY_INLINE V log1p_of_fraction(V f) {
  const TwoFloats<V> u = atanh_argument(f);
  return u.high + log_beyond(u, wide_log_curve(u.high), constant<V>(0));
}

/// Writes 1 + x as 2^k * (1 + f). f is exact, since k is 0 wherever x has finer bits than f could hold.
template <class V>
HWY_INLINE V log_of_one_plus(V x) {
  const V one = constant<V>(1);
  // With this factor, k is 0 from x = -0.29 to just past 0.5.
  const V shift = constant<V>(0.9713) - times_sign_of(constant<V>(0.0287), x);
  const V k = binade_of(mul_add(x, shift, shift)).k;
  const V scale = Exponential<V>::scaled(one, constant<V>(Exponential<V>::rounder) - k);
  const TwoFloats<V> u = atanh_argument(mul_add(x, scale, scale - one));
  // A zero keeps its sign.
  return times_sign_of(magnitude_of(log_from_parts(k, u, wide_log_curve(u.high))), x);
}

template <class V>
HWY_INLINE V binary_log(V x) {
  constexpr auto high = static_cast<Lane<V>>(std::numbers::log2e);
  constexpr double low = (std::numbers::log2e - high) + 2.0355273740931033e-17;
  const Binade<V> binade = binade_of(x);
  const TwoFloats<V> u = atanh_argument(binade.f);
  const TwoFloats<V> sum = exact_mul_add(u.high, constant<V>(high), binade.k);
  const V beyond = log_beyond(u, binade_log_curve(u.high), constant<V>(0));
  return sum.high + mul_add(beyond, constant<V>(high), mul_add(u.high, constant<V>(low), sum.low));
}

/// For x = n * ln(2) + r, this is (2^n - 1) + 2^n * expm1(r). The second part may be a quarter of the sum.
template <class V>
HWY_INLINE TwoFloats<V> exp_less_one(V x) {
  const V one = constant<V>(1);
  const V shifted = Exponential<V>::nearest_power(x);
  const TwoFloats<V> r = exp_remainder<V>({x, constant<V>(0)}, shifted);
  const V scale = Exponential<V>::scaled(one, shifted);
  const TwoFloats<V> line = exact_sum(scale - one, scale * r.high);
  const V rest = mul_add(r.high * r.high, exp_curve(r.high), mul_add(r.low, r.high, r.low));
  return {line.high, mul_add(scale, rest, line.low)};
}

/// Returns log(x) to about 64 bits, since a power magnifies its error.
template <class V>
HWY_INLINE TwoFloats<V> long_log(V x) {
  const Binade<V> binade = binade_of(x);
  const TwoFloats<V> u = atanh_argument(binade.f);
  const V square = u.high * u.high;
  const V cube = square * u.high;
  const V cube_error =
      mul_add(product_error(u.high, u.high, square), u.high, product_error(square, u.high, cube));
  // The constant term is what rounding takes from a twelfth.
  const V curve = polynomial(square, 4.625929269271485e-18, 0.012500000000000707, 0.0022321428570388105,
                             0.0004340277836025153, 8.877824374561382e-05, 1.878266555977437e-05,
                             4.045642860355251e-06, 1.0068402448647767e-06);
  const V twelfth = constant<V>(1. / 12);
  const TwoFloats<V> series = exact_mul_add(cube, twelfth, u.high);
  const TwoFloats<V> sum = plus_binades(series.high, binade.k);
  V rest = mul_add(cube_error, twelfth, series.low + sum.low);
  // This is Taylor's series of 1 / (1 + u / 2).
  rest = mul_add(u.low, polynomial(u.high, 1, -0.5, 0.25, -0.125, 0.0625), rest);
  rest = mul_add(binade.k, constant<V>(Exponential<V>::ln2_low), rest);
  return exact_sum(sum.high, mul_add(cube, curve, rest));
}

/// Returns 2^x in f64, with the digits that an f32 needs.
template <class V>
HWY_INLINE V short_exp2(V x) {
  const V rounder = constant<V>(Exponential<V>::rounder);
  const V shifted = x + rounder;
  const V fraction =
      polynomial(x - (shifted - rounder), 1, 0.6931472028571222, 0.2402264791383423, 0.05550332468344185,
                 0.009618437329974968, 0.0013398875232240345, 0.00015353370022479654);
  return Exponential<V>::scaled(fraction, shifted);
}

/// x must be positive. An f32 is computed in f64, with polynomials that are just long enough.
template <class V>
HWY_INLINE V power_of_positive(V x, V y) {
  if constexpr (sizeof(Lane<V>) == 4) {
    const Binade<V> binade = binade_of(x);
    using Wide = decltype(to_f64(x));
    const Wide f = to_f64(binade.f);
    const Wide s = f / (f + constant<Wide>(2));
    const Wide ratio = polynomial(s * s, 2.8853900817901468, 0.9617966732762282, 0.5770835960683843,
                                  0.41167211704712064, 0.34074030715956516);
    return to_f32(short_exp2(mul_add(s, ratio, to_f64(binade.k)) * to_f64(y)));
  } else {
    const TwoFloats<V> logarithm = long_log(x);
    const V exponent = y * logarithm.high;
    const V shifted = Exponential<V>::nearest_power(exponent);
    const TwoFloats<V> r = exp_remainder<V>(
        {exponent, mul_add(y, logarithm.low, product_error(y, logarithm.high, exponent))}, shifted);
    const TwoFloats<V> line = exact_sum(constant<V>(1), r.high);
    const V rest = mul_add(r.high * r.high, exp_curve(r.high), mul_add(r.low, line.high, line.low));
    return Exponential<V>::scaled(line.high + rest, shifted);
  }
}

/// A negative x needs a whole y.
template <class V>
HWY_INLINE V power(V x, V y) {
  const V odd =
      from_bits<V>(bits_shifted_left<8 * sizeof(Lane<V>) - 1>(y + constant<V>(Exponential<V>::rounder)));
  const V sign = per_vector([](auto a, auto b) HWY_ATTR { return hn::And(a, b); }, x, odd);
  return times_sign_of(power_of_positive(magnitude_of(x), y), sign);
}

template <class V>
HWY_INLINE V cube(V x) {
  const V square = x * x;
  return mul_add(square, x, product_error(x, x, square) * x);
}

/// tanh(x) is e / (e + 2), for e = expm1(2 * x). Both sides are held in two floats.
template <class V>
HWY_INLINE V tanh_f64(V x) {
  const V one = constant<V>(1);
  const V two = constant<V>(2);
  const V magnitude = lesser_of(magnitude_of(x), constant<V>(20));  // From here on, the result is 1.
  const TwoFloats<V> parts = exp_less_one(magnitude + magnitude);
  const TwoFloats<V> above = exact_sum(parts.high, parts.low);
  const TwoFloats<V> below = exact_sum(greater_of(above.high, two), lesser_of(above.high, two));
  const V reciprocal = one / below.high;
  const V guess = above.high * reciprocal;
  const V missed =
      neg_mul_add(guess, below.high, above.high) + neg_mul_add(guess, below.low + above.low, above.low);
  return times_sign_of(mul_add(missed, reciprocal, guess), x);
}

/// Returns sin(x), or cos(x) as the sine a quarter of a turn on. It takes out half turns, in f64.
template <bool is_cosine, class V>
HWY_INLINE V sine_f32(V x) {
  using Wide = decltype(to_f64(x));
  const Wide angle = to_f64(x);
  const Wide rounder = constant<Wide>(Exponential<Wide>::rounder);
  const Wide per_half_turn = constant<Wide>(std::numbers::inv_pi);
  const Wide half = constant<Wide>(0.5);
  const Wide shifted =
      is_cosine ? mul_add(angle, per_half_turn, half) + rounder : mul_add(angle, per_half_turn, rounder);
  const Wide n = is_cosine ? (shifted - rounder) - half : shifted - rounder;
  const Wide r = neg_mul_add(n, constant<Wide>(0x1.1a62633145c07p-53),
                             neg_mul_add(n, constant<Wide>(std::numbers::pi), angle));
  const Wide ratio = polynomial(r * r, 0.9999999946848765, -0.16666656682333597, 0.008333025100663041,
                                -0.0001980741595257259, 2.601896848523609e-06);
  return to_f32(negated_where_odd(r, shifted) * ratio);
}

/// Does the same for f64. It takes out quarter turns, and computes both functions of what is left.
template <bool is_cosine, class V>
HWY_INLINE V sine_f64(V x) {
  const V angle = magnitude_of(x);
  const V rounder = constant<V>(Exponential<V>::rounder + (is_cosine ? 1 : 0));
  const V shifted = mul_add(angle, constant<V>(2 * std::numbers::inv_pi), rounder);
  const V n = shifted - rounder;
  // These three parts have 139 bits of pi / 2. The second is short, so that its product is exact.
  const TwoFloats<V> r = exact_mul_add(n, constant<V>(-0x1.1a626331p-54),
                                       neg_mul_add(n, constant<V>(std::numbers::pi / 2), angle));
  const V r_low = neg_mul_add(n, constant<V>(0x1.1701b839a252p-88), r.low);
  const V square = r.high * r.high;
  const TwoFloats<V> parabola = exact_mul_add(r.high * constant<V>(-0.5), r.high, constant<V>(1));
  const V sine_curve = polynomial(square, -0.16666666666666632, 0.00833333333332249, -0.00019841269829857554,
                                  2.7557313706833064e-06, -2.50507602033999e-08, 1.5896906430290547e-10);
  const V sine = r.high + mul_add(square * r.high, sine_curve, r_low * parabola.high);
  const V cosine_curve = polynomial(square, 0.0416666666666666, -0.0013888888888874478, 2.480158728967492e-05,
                                    -2.7557314401990755e-07, 2.087572939811507e-09, -1.1359939407974164e-11);
  const V cosine =
      parabola.high + mul_add(square * square, cosine_curve, neg_mul_add(r.high, r_low, parabola.low));
  const V chosen =
      per_vector([](auto odd, auto yes, auto no) HWY_ATTR { return hn::IfNegativeThenElse(odd, yes, no); },
                 from_bits<V>(bits_shifted_left<63>(shifted)), cosine, sine);
  const V result = times_sign_of(chosen, from_bits<V>(bits_shifted_left<62>(shifted)));
  return is_cosine ? result : times_sign_of(result, x);
}

/// One number for each of four intervals. It fills 16 bytes, in which any target can look up every lane at
/// once.
class IntervalTable {
 public:
  /// The bytes are grouped by their place in a float, and the last interval comes first.
  constexpr IntervalTable(float first, float second, float third, float fourth) {
    const std::array backwards{fourth, third, second, first};
    for (std::size_t i = 0; i < bytes_.size(); ++i)
      bytes_[i] = static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(backwards[i % 4]) >> (i / 4 * 8));
  }

  /// Returns the indices for `at`, given where the last three intervals begin. x must not be negative.
  template <class V>
  static HWY_INLINE auto indices_of(V x, double second, double third, double fourth) {
    const hn::RebindToSigned<hn::DFromV<V>> whole;
    const hn::Repartition<std::uint8_t, decltype(whole)> bytes;
    const auto minus_one_beyond = [&](double start) HWY_ATTR {
      const auto is_beyond = hn::BitCast(whole, x) > hn::BitCast(whole, constant<V>(start));
      return hn::BitCast(bytes, hn::VecFromMask(whole, is_beyond));
    };
    return (hn::BitCast(bytes, hn::Set(whole, 0x0F0B0703)) + minus_one_beyond(second)) +
           (minus_one_beyond(third) + minus_one_beyond(fourth));
  }

  template <class V, class Indices>
  [[nodiscard]] HWY_INLINE V at(Indices indices) const {
    const auto table = hn::LoadDup128(hn::ScalableTag<std::uint8_t>(), bytes_.data());
    return from_bits<V>(
        per_vector([table](auto each) HWY_ATTR { return hn::TableLookupBytes(table, each); }, indices));
  }

 private:
  alignas(16) std::array<std::uint8_t, 16> bytes_{};
};

template <class V, class Indices, class... Higher>
HWY_INLINE V piecewise_polynomial(V x, Indices indices, const IntervalTable& coefficient,
                                  const Higher&... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return coefficient.at<V>(indices);
  } else {
    const V inner = piecewise_polynomial(x, indices, higher...);
    return mul_add(inner, x, coefficient.at<V>(indices));
  }
}

/// Each interval has a polynomial around a centre, at which erf is very nearly an f32. In the first, the
/// polynomial is added to x itself.
template <class V>
HWY_INLINE V erf_f32(V x) {
  static constexpr double first_end = 0.625;
  static constexpr IntervalTable centres{0, 0.956499994F, 2.05640006F, 3.2190001F};
  static constexpr IntervalTable values{0, 0.823846996F, 0.996364713F, 0.999994695F};
  static constexpr std::array<IntervalTable, 8> slope{
      {{0.128379166F, 0.451983303F, 0.0164406653F, 3.56597484e-05F},
       {2.86867589e-07F, -0.432321638F, -0.0338083133F, -0.000114992778F},
       {-0.376137108F, 0.125017121F, 0.0408676676F, 0.000234942345F},
       {0.000149006853F, 0.084298268F, -0.030757973F, -0.000336434081F},
       {0.111818962F, -0.0697617456F, 0.0130528742F, 0.0003619536F},
       {0.00383869885F, 3.71615679e-05F, -0.00068365992F, -0.000315442157F},
       {-0.0351128764F, 0.0163269993F, -0.0027635966F, 0.00020932105F},
       {0.00973958801F, -0.00501050428F, 0.00136013946F, -7.12421388e-05F}}};
  const V magnitude = lesser_of(magnitude_of(x), constant<V>(4));  // From here on, the result is 1.
  const auto indices = per_vector(
      [](auto each) HWY_ATTR { return IntervalTable::indices_of(each, first_end, 1.5, 2.625); }, magnitude);
  const V offset = magnitude - centres.at<V>(indices);
  const V chord = piecewise_polynomial(offset, indices, slope[0], slope[1], slope[2], slope[3], slope[4],
                                       slope[5], slope[6], slope[7]);
  // This picks x in the first interval, and the table's value in the others.
  const V base = greater_of(values.at<V>(indices), lesser_of(magnitude, constant<V>(first_end)));
  return times_sign_of(mul_add(offset, chord, base), x);
}

/// Takes Taylor's series from the nearest point of a table.
template <class V>
HWY_INLINE V erf_f64(V x) {
  const V one = constant<V>(1);
  // Even a NaN is capped, so that its index is within the table.
  const V magnitude =
      per_vector([](auto each, auto end) HWY_ATTR { return hn::IfThenElse(each < end, each, end); },
                 magnitude_of(x), constant<V>(ErfTable::end));
  const V rounder = constant<V>(Exponential<V>::rounder / ErfTable::points_per_unit);
  const V shifted = magnitude + rounder;
  const V point = shifted - rounder;
  const auto entry = [&](std::size_t field) HWY_ATTR {
    return per_vector(
        [field](auto each) HWY_ATTR {
          const hn::RebindToFloat<hn::DFromV<decltype(each)>> d;
          return hn::GatherIndex(d, &erf_table.entries[field],
                                 hn::BitCast(hn::RebindToSigned<decltype(d)>(), each));
        },
        bits_shifted_left<1>(bits(shifted) - bits(rounder)));
  };
  const auto below_one = [&](V yes, V no) HWY_ATTR {
    return per_vector([](auto at, auto a, auto b)
                          HWY_ATTR { return hn::IfThenElse(at < constant<decltype(at)>(1), a, b); },
                      point, yes, no);
  };
  const V step = magnitude - point;
  const V u = point * step;
  const V v = step * step;
  const V by_v = mul_add(mul_add(v, constant<V>(-1. / 42), polynomial(u, 1. / 10, -1. / 6)), v,
                         polynomial(u, -1. / 3, 1. / 2, -2. / 5, 2. / 9));
  const V bend = mul_add(by_v, v, u * polynomial(u, -1, 2. / 3, -1. / 3, 2. / 15, -2. / 45));
  const V slope = entry(1);
  const V chord = mul_add(slope + below_one(one, constant<V>(0)), bend, slope);
  return times_sign_of(below_one(magnitude, one) + mul_add(step, chord, entry(0)), x);
}

/// erfc(|x|) is a Gaussian times a function that changes slowly. Both are computed in f64.
template <class V>
HWY_INLINE V erfc_f32(V x) {
  using Wide = decltype(to_f64(x));
  const Wide a = to_f64(lesser_of(magnitude_of(x), constant<V>(10.5)));  // From here on, the tail is 0.
  const Wide three = constant<Wide>(3);
  const Wide fit =
      polynomial(three / (a + three), 2.4395840920901737e-06, 0.1879826652555902, 0.18919069993488652,
                 0.16866492776158457, 0.20177776384139096, -0.024359654554488713, 0.4388557633494243,
                 -0.478387713854635, 0.5608092409902287, -0.30193304985261815, 0.05739691895605824);
  const Wide tail = fit * short_exp2(a * a * constant<Wide>(-std::numbers::log2e));
  const Wide sign = to_f64(times_sign_of(constant<V>(1), x));
  return to_f32(mul_add(sign, tail, constant<Wide>(1) - sign));
}

/// For a = |x|, erfc(a) is exp(-a^2) * (1 + p) / (1 + 2 * a), with a small p. The numerator is held as 1 and
/// two smaller parts, and the quotient is corrected by its remainder.
template <class V>
HWY_INLINE V erfc_f64(V x) {
  const V zero = constant<V>(0);
  const V one = constant<V>(1);
  const V a = magnitude_of(x);
  const V ratio = a / (a + constant<V>(3.5));
  // The polynomial interpolates at Chebyshev's nodes.
  const V fit = polynomial(
      ratio - constant<V>(0.5), 0.4846984897423088, -1.529433700035095, 2.974422629412448, -4.388539736372888,
      5.094212331618327, -4.557502818420085, 2.865619931026967, -0.841811142811507, -0.47446791718457315,
      0.6394136114821538, -0.12296756599583036, -0.25178176485879816, 0.153083096340278, 0.09135491173580118,
      -0.1062952379655245, -0.03766728880504809, 0.06844171091889209, 0.022016696474044247,
      -0.04210436767096122, -0.01828093086305288, 0.01884689481670902, 0.01258114335839507);
  const V exponent = a * (zero - a);
  const V shifted = Exponential<V>::nearest_power(exponent);
  const TwoFloats<V> r = exp_remainder<V>({exponent, product_error(a, zero - a, exponent)}, shifted);
  const V bend = mul_add(r.high * r.high, exp_curve(r.high), mul_add(r.low, r.high, r.low));
  const V rest = mul_add(mul_add(ratio, r.high + bend, ratio), fit, bend);
  const TwoFloats<V> below = exact_sum(greater_of(one, a + a), lesser_of(one, a + a));
  const V reciprocal = one / below.high;
  const TwoFloats<V> line = exact_sum(one, r.high);
  const V guess = (line.high + rest) * reciprocal;
  const V missed =
      (neg_mul_add(guess, below.high, line.high) + rest) + neg_mul_add(guess, below.low, line.low);
  const V tail = Exponential<V>::scaled(mul_add(missed, reciprocal, guess), shifted);
  const V sign = times_sign_of(one, x);
  return mul_add(sign, tail, one - sign);
}

/// gelu(x) is max(x, 0) less |x| times the normal distribution's mass above |x|. That mass is a Gaussian
/// times a function that changes slowly. The Gaussian is taken with a rounded ln(2), and the fit makes up for
/// that.
template <class V>
HWY_INLINE V gelu(V x) {
  constexpr bool single = sizeof(Lane<V>) == 4;
  const V a = magnitude_of(x);
  const V ratio = a / (a + constant<V>(single ? 2.9375 : 3.5));
  const V square = a * a;
  const V rounder = constant<V>(Exponential<V>::rounder);
  const V shifted = mul_add(square, constant<V>(-std::numbers::log2e / 2), rounder);
  // The Gaussian is 2^n * exp(-r / 2).
  const V r =
      mul_add(shifted - rounder, constant<V>(2 * std::numbers::ln2), square) + product_error(a, a, square);
  const V u = ratio - constant<V>(0.5);
  const auto finish = [&](V gaussian_less_one, V fit) HWY_ATTR {
    const V factor = ratio * fit;
    return neg_mul_add(mul_add(factor, gaussian_less_one, factor),
                       Exponential<V>::scaled(constant<V>(1), shifted), greater_of(constant<V>(-0.0), x));
  };
  if constexpr (single) {
    const V rise =
        r * polynomial(r, -0.5, 0.124999985, -0.0208331421, 0.0026042629, -0.000261534791, 2.15997916e-05);
    return finish(rise, polynomial(u, 0.726739347, -1.00214303, 0.873545468, -0.313906431, -0.200206906,
                                   0.197784796, 0.0965625495, -0.103470072, -0.0790881366));
  } else {
    const V exponent = r * constant<V>(-0.5);
    const V rise = mul_add(exp_curve(exponent), exponent * exponent, exponent);
    return finish(
        rise,
        polynomial(u, 0.7444160754359382, -1.131123632107557, 1.2616998795518641, -0.9284074297126216,
                   0.2785253216220008, 0.20723900543874832, -0.20410246619396674, -0.056961657770100635,
                   0.12202417947817741, 0.03432101569721352, -0.07739771657222155, -0.0384795085299871,
                   0.047115715510196304, 0.04629510249292516, -0.018929721412820878, -0.04838462789179958,
                   -0.010430605003107303, 0.037839325304601726, 0.036802325213998045, -0.011959372478891696,
                   -0.048249624177715646, -0.01869539089998167, 0.0309440655496492, 0.024804863567008735));
  }
}

}  // namespace opx::cpu::HWY_NAMESPACE::with_fma
HWY_AFTER_NAMESPACE();
#endif

#endif
