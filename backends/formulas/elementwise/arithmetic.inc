// These formulas do arithmetic and rounding, and take complex numbers apart. See traits.inc.

struct Identity : Unary<numbers | ignores_sign | complexes | hot> {
  template <class V>
  static V apply(V x) {
    return x;
  }
};

struct Abs : Unary<numbers | complexes | gives_part | hot> {
  template <class V>
  static auto apply(V x) {
    return abs(x);
  }
};

struct Negative : Unary<numbers | ignores_sign | complexes | hot> {
  template <class V>
  static V apply(V x) {
    return negate(x);
  }
};

struct Sign : Unary<numbers> {
  template <class V>
  static V apply(V x) {
    const V one = constant<V>(1);
    return select(x > constant<V>(0), one,
                  select(is_negative(x), negate(one), select(is_zero(x), constant<V>(0), x)));
  }
};

struct Multiply : Binary<numbers | ignores_sign | complexes | hot> {
  template <class V>
  static V steps(V x, V y) {
    return multiply(x, y);
  }
  template <class V>
  static V apply(V x, V y) {
    return steps(x, y);
  }
  template <class V>
  static Complex<V> apply(Complex<V> x, Complex<V> y) {
    return without_overflow<Multiply>(x, y);
  }
};

struct Divide : Binary<numbers | complexes | hot> {
  template <class V>
  static V apply(V x, V y) {
    return divide(x, y);
  }

  static Complex<Unbounded> steps(Complex<Unbounded> x, Complex<Unbounded> y) {
    const Unbounded norm = y.re * y.re + y.im * y.im;
    return {(x.re * y.re + x.im * y.im) / norm, (x.im * y.re - x.re * y.im) / norm};
  }

  /// Smith's method squares nothing, and so needs `steps` only near the ends of the range.
  template <class V>
  static Complex<V> apply(Complex<V> x, Complex<V> y) {
    const auto mostly_real = at_most(abs(y.im), abs(y.re));
    const V major = select(mostly_real, y.re, y.im);
    const V minor = select(mostly_real, y.im, y.re);
    const V along = select(mostly_real, x.re, x.im);
    const V across = select(mostly_real, x.im, x.re);
    const V slope = minor / major;
    const V divisor = major + minor * slope;
    const V straight = along + across * slope;
    const V tilted = along * slope;
    const V turned = select(mostly_real, across - tilted, tilted - across);
    const V re = straight / divisor;
    const V im = turned / divisor;
    const auto overflows = has_overflowed(divisor + straight + turned);
    const auto small = either(is_below_normal(slope), is_below_normal(major));
    const auto small_product = either(is_below_normal(tilted), is_below_normal(across * slope));
    if (!either_anywhere<V>(either(overflows, x.re == y.re), either(small, small_product))) return {re, im};

    const auto by_zero = is_zero(y);
    const V infinity = constant<V>(largest<V>) * constant<V>(2);
    // Rounding the slope would leave z / z an imaginary part.
    const auto by_itself = both(x == y, is_in_range(y));
    const Complex<V> z{select(by_zero, x.re * infinity, re),
                       select(by_zero, x.im * infinity, select(by_itself, constant<V>(0), im))};
    const auto vanishes =
        either(small, either(product_vanishes(along, slope), product_vanishes(across, slope)));
    // With a divisor on an axis, every step but the last is exact.
    return redone_where<Divide>(both(invert(is_zero(minor)), either(overflows, vanishes)), z, x, y);
  }
};

struct Square : Unary<numbers | ignores_sign | complexes> {
  template <class V>
  static V apply(V x) {
    return Multiply::apply(x, x);
  }
};

struct Cube : Unary<numbers | ignores_sign | complexes> {
  template <class V>
  static V steps(V x) {
    return multiply(multiply(x, x), x);
  }
  template <class V>
  static V apply(V x) {
    return steps(x);
  }
  template <class V>
  static Complex<V> apply(Complex<V> x) {
    return without_overflow<Cube>(x);
  }
};

struct Reciprocal : Unary<floats | complexes> {
  template <class V>
  static V apply(V x) {
    return constant<V>(1) / x;
  }
  template <class V>
  static Complex<V> apply(Complex<V> x) {
    return Divide::apply(as_complex(constant<V>(1)), x);
  }
};

struct OneMinus : Unary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x) {
    return minus(constant<V>(1), x);
  }
};

struct TimesOneMinus : Unary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x) {
    return multiply(x, OneMinus::apply(x));
  }
};

struct Floor : Unary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x) {
    if constexpr (is_float<V>) {
      return floor(x);
    } else {
      return x;
    }
  }
};

struct Ceil : Unary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x) {
    if constexpr (is_float<V>) {
      return ceil(x);
    } else {
      return x;
    }
  }
};

struct Trunc : Unary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x) {
    if constexpr (is_float<V>) {
      return trunc(x);
    } else {
      return x;
    }
  }
};

struct Round : Unary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x) {
    if constexpr (is_float<V>) {
      return rint(x);
    } else {
      return x;
    }
  }
};

struct RoundHalfAway : Unary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x) {
    if constexpr (is_float<V>) {
      const V whole = trunc(x);
      return select(at_most(constant<V>(0.5), abs(x - whole)), whole + copy_sign(constant<V>(1), x), whole);
    } else {
      return x;
    }
  }
};

struct Conjugate : Unary<floats | complexes> {
  template <class V>
  static V apply(V x) {
    return x;
  }
  template <class V>
  static Complex<V> apply(Complex<V> x) {
    return {x.re, negate(x.im)};
  }
};

struct RealPart : Unary<floats | complexes | gives_part> {
  template <class V>
  static auto apply(V x) {
    return as_complex(x).re;
  }
};

struct ImaginaryPart : Unary<floats | complexes | gives_part> {
  template <class V>
  static auto apply(V x) {
    return as_complex(x).im;
  }
};

struct Angle : Unary<floats | complexes | gives_part> {
  template <class V>
  static V apply(V x) {
    const auto points_back = is_negative(copy_sign(constant<V>(1), x));
    return select(is_nan(x), x, select(points_back, constant<V>(3.141592653589793), constant<V>(0)));
  }
  template <class V>
  static V apply(Complex<V> x) {
    return atan2(x.im, x.re);
  }
};

struct Add : Binary<numbers | ignores_sign | complexes | hot> {
  template <class V>
  static V apply(V x, V y) {
    return plus(x, y);
  }
};

struct Subtract : Binary<numbers | ignores_sign | complexes | hot> {
  template <class V>
  static V apply(V x, V y) {
    return minus(x, y);
  }
};

struct TruncateDivide : Binary<numbers> {
  template <class V>
  static V apply(V x, V y) {
    return Trunc::apply(divide(x, y));
  }
};

struct TruncatedRemainder : Binary<numbers> {
  template <class V>
  static V apply(V x, V y) {
    if constexpr (is_float<V>) {
      return fmod(x, y);
    } else {
      return minus(x, multiply(divide(x, y), y));
    }
  }
};

/// Marks the lanes where truncating x / y, which left the remainder `rest`, rounded up.
template <class V>
auto rounded_up(V rest, V y) {
  return both(invert(is_zero(rest)), differ(is_negative(rest), is_negative(y)));
}

struct Remainder : Binary<numbers> {
  template <class V>
  static V apply(V x, V y) {
    const V rest = TruncatedRemainder::apply(x, y);
    const V floored = select(rounded_up(rest, y), plus(rest, y), rest);
    if constexpr (is_float<V>) {
      return copy_sign(floored, y);
    } else {
      return floored;
    }
  }
};

/// Works from the remainder, as NumPy does, since x / y may round up to a whole number that is too large.
struct FloorDivide : Binary<numbers> {
  template <class V>
  static V apply(V x, V y) {
    if constexpr (is_float<V>) {
      const V rest = fmod(x, y);
      const V quotient = (x - rest) / y - one_where<V>(rounded_up(rest, y));
      const V below = floor(quotient);
      const V whole = below + one_where<V>(quotient - below > constant<V>(0.5));
      return select(is_zero(y), x / y, select(is_zero(quotient), copy_sign(constant<V>(0), x / y), whole));
    } else {
      const V truncated = divide(x, y);
      return minus(truncated, one_where<V>(rounded_up(minus(x, multiply(truncated, y)), y)));
    }
  }
};

struct NearestRemainder : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    return remainder(x, y);
  }
};

struct SafeDivide : Binary<numbers> {
  template <class V>
  static V apply(V x, V y) {
    return select(is_zero(y), constant<V>(0), divide(x, select(is_zero(y), constant<V>(1), y)));
  }
};

/// The executioner has refused a negative exponent.
template <class V>
V integer_power(V x, V y) {
  const V zero = constant<V>(0);
  const V one = constant<V>(1);
  V power = select(is_zero(bit_and(y, one)), one, x);
  for (y = shifted<false>(y, one); either_anywhere<V>(y > zero, y > zero); y = shifted<false>(y, one)) {
    x = multiply(x, x);
    power = select(is_zero(bit_and(y, one)), power, multiply(power, x));
  }
  return power;
}

struct Power : Binary<numbers | ignores_sign | complexes> {
  template <class V>
  static V apply(V x, V y) {
    if constexpr (is_float<V>) {
      // Squaring is by far the commonest, and needs no logarithm.
      const auto other = invert(y == constant<V>(2));
      return either_anywhere<V>(other, other) ? select(other, pow(x, y), x * x) : x * x;
    } else {
      return integer_power(x, y);
    }
  }
  template <class V>
  static Complex<V> apply(Complex<V> x, Complex<V> y) {
    return each_complex<ComplexPower>(x, y);
  }
};

struct SquaredDifference : Binary<numbers | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return Square::apply(minus(x, y));
  }
};

struct Maximum : Binary<reals | hot> {
  template <class V>
  static V apply(V x, V y) {
    return maximum(x, y);
  }
};

struct Minimum : Binary<reals | hot> {
  template <class V>
  static V apply(V x, V y) {
    return minimum(x, y);
  }
};

struct LargerMagnitude : Binary<numbers> {
  template <class V>
  static V apply(V x, V y) {
    return select(either(magnitude_key(x) > magnitude_key(y), is_nan(x)), x, y);
  }
};

struct SmallerMagnitude : Binary<numbers> {
  template <class V>
  static V apply(V x, V y) {
    return select(either(magnitude_key(x) < magnitude_key(y), is_nan(x)), x, y);
  }
};

struct Affine : Ternary<numbers | ignores_sign> {
  template <class V>
  static V steps(V x, V a, V b) {
    return plus(multiply(a, x), b);
  }
  template <class V>
  static V apply(V x, V a, V b) {
    return without_overflow<Affine>(x, a, b);
  }
};

struct Axpy : Binary<numbers | ignores_sign | complexes> {
  template <class V>
  static V apply(V x, V y, V alpha) {
    return Affine::apply(x, alpha, y);
  }
};

struct Axpby : Binary<floats | complexes> {
  template <class V>
  static V steps(V x, V y, V a, V b) {
    return plus(multiply(a, x), multiply(b, y));
  }
  template <class V>
  static V apply(V x, V y, V a, V b) {
    return without_overflow<Axpby>(x, y, a, b);
  }
};

struct Arithmetic
    : FormulaList<Identity, Abs, Negative, Sign, Square, Cube, Reciprocal, OneMinus, TimesOneMinus, Floor,
                  Ceil, Trunc, Round, RoundHalfAway, Conjugate, RealPart, ImaginaryPart, Angle, Add, Subtract,
                  Multiply, Divide, TruncateDivide, TruncatedRemainder, Remainder, FloorDivide,
                  NearestRemainder, SafeDivide, Power, SquaredDifference, Maximum, Minimum, LargerMagnitude,
                  SmallerMagnitude, Axpy, Axpby, Affine> {};
