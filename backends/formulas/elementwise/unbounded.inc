// In some formulas, a step can overflow or underflow though the result fits. Such a formula names its
// `steps`. They run on ordinary floats first, and the few elements whose result is suspect run them again,
// one at a time, with exponents that have no limit. See traits.inc.

/// The number fraction * 2^exponent, which is always finite.
struct Unbounded {
  double fraction;
  int exponent;
};

inline Unbounded unbounded(double value, int exponent = 0) {
  constexpr int below_all = -100'000;  // A sum then takes the exponent of its other term.
  int own = 0;
  const double fraction = ::frexp(value, &own);
  return {fraction, value == 0 ? below_all : exponent + own};
}

inline double bounded(Unbounded x) { return ::ldexp(x.fraction, x.exponent); }

inline Unbounded operator+(Unbounded x, Unbounded y) {
  const int top = x.exponent > y.exponent ? x.exponent : y.exponent;
  return unbounded(::ldexp(x.fraction, x.exponent - top) + ::ldexp(y.fraction, y.exponent - top), top);
}

inline Unbounded operator-(Unbounded x, Unbounded y) { return x + Unbounded{-y.fraction, y.exponent}; }

inline Unbounded operator*(Unbounded x, Unbounded y) {
  return unbounded(x.fraction * y.fraction, x.exponent + y.exponent);
}

/// y must not be 0.
inline Unbounded operator/(Unbounded x, Unbounded y) {
  return unbounded(x.fraction / y.fraction, x.exponent - y.exponent);
}

inline Unbounded plus(Unbounded x, Unbounded y) { return x + y; }
inline Unbounded multiply(Unbounded x, Unbounded y) { return x * y; }

inline Unbounded floor(Unbounded x) {
  if (x.exponent > 53) return x;
  return unbounded(::floor(x.exponent < 0 ? x.fraction : bounded(x)));
}

inline Unbounded exp(Unbounded x) {
  constexpr double limit = 5000;  // No product of two floats can make up for an exponential beyond this.
  const double asked = bounded(x);
  const double power = asked < -limit ? -limit : asked > limit ? limit : asked;
  const double twos = ::rint(power * 1.4426950408889634);
  // The high part of ln(2) is short enough for its product to be exact.
  return unbounded(::exp((power - twos * 0x1.62e42feep-1) - twos * 0x1.a39ef35793c76p-33),
                   static_cast<int>(twos));
}

template <class V>
Unbounded unbounded_lane(V x, int lane) {
  return unbounded(lane_of(x, lane));
}

template <class V>
Complex<Unbounded> unbounded_lane(Complex<V> x, int lane) {
  return {unbounded_lane(x.re, lane), unbounded_lane(x.im, lane)};
}

template <class V>
V with_bounded_lane(V z, int lane, Unbounded value) {
  return with_lane(z, lane, static_cast<Lane<V>>(bounded(value)));
}

template <class V>
Complex<V> with_bounded_lane(Complex<V> z, int lane, Complex<Unbounded> value) {
  return {with_bounded_lane(z.re, lane, value.re), with_bounded_lane(z.im, lane, value.im)};
}

template <class V>
auto is_in_range(V x) {
  return at_most(abs(x), constant<V>(largest<V>));
}

template <class V>
auto is_in_range(Complex<V> x) {
  return both(is_in_range(x.re), is_in_range(x.im));
}

/// Marks where x isn't finite, in the fewest instructions. A complex x is tested by the sum of its parts.
template <class V>
auto has_overflowed(V x) {
  return is_nan(x * constant<V>(0));
}

template <class V>
auto has_overflowed(Complex<V> x) {
  return has_overflowed(x.re + x.im);
}

/// Marks the lanes where x is subnormal or 0.
template <class V>
auto is_below_normal(V x) {
  return abs(x) < constant<V>(is_f32<V> ? 0x1p-126 : 0x1p-1022);
}

/// Marks the lanes where x * y loses digits to underflow.
template <class V>
auto product_vanishes(V x, V y) {
  return both(is_below_normal(x * y), invert(either(is_zero(x), is_zero(y))));
}

/// The type of a complex number's parts, or of a real number itself.
template <class V>
using PartOf = decltype(as_complex(V()).re);

template <class F, class Mask, class V, class... Inputs>
__attribute__((noinline)) V redo_lanes(Mask suspect, V z, Inputs... inputs) {
  using Part = PartOf<V>;
  ((suspect = both(suspect, is_in_range(inputs))), ...);
  if (!either_anywhere<Part>(suspect, suspect)) return z;
  const Part marks = one_where<Part>(suspect);
  for (int lane = 0; lane < lane_count(marks); ++lane) {
    if (lane_of(marks, lane) != 0) z = with_bounded_lane(z, lane, F::steps(unbounded_lane(inputs, lane)...));
  }
  return z;
}

/// Copies part by part. Without a copy, g++ keeps a complex number in memory on the usual path too.
template <class V>
V copied(V x) {
  return x;
}

template <class V>
Complex<V> copied(Complex<V> x) {
  return {x.re, x.im};
}

/// Returns z, with the suspect lanes whose inputs are finite recomputed by `F::steps` on `Unbounded` numbers.
template <class F, class Mask, class V, class... Inputs>
V redone_where(Mask suspect, V z, Inputs... inputs) {
  if (either_anywhere<PartOf<V>>(suspect, suspect)) [[unlikely]]
    return copied(redo_lanes<F>(suspect, copied(z), copied(inputs)...));
  return copied(z);
}

/// Runs `F::steps`, and redoes the lanes that overflowed. An overflow must show in the result. Integers wrap.
template <class F, class V, class... More>
V without_overflow(V x, More... more) {
  const V z = F::steps(x, more...);
  if constexpr (is_float<PartOf<V>>) {
    return redone_where<F>(has_overflowed(z), z, x, more...);
  } else {
    return z;
  }
}
