// These formulas test and compare elements, and measure errors. See traits.inc.

struct IsNan : Unary<reals | complexes | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return is_nan(x);
  }
};

/// Extends `is_inf` to integers, for which `is_nan` supplies a mask that is always false.
template <class V>
auto is_infinite(V x) {
  if constexpr (is_float<V>) {
    return is_inf(x);
  } else {
    return is_nan(x);
  }
}

template <class V>
auto is_infinite(Complex<V> x) {
  return is_inf(x);
}

struct IsInf : Unary<reals | complexes | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return is_infinite(x);
  }
};

struct IsInfOrNan : Unary<reals | complexes | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return either(is_nan(x), is_infinite(x));
  }
};

struct IsFinite : Unary<reals | complexes | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x) {
    if constexpr (is_float<V>) {
      return is_in_range(x);
    } else {
      return invert(is_nan(x));
    }
  }
  template <class V>
  static auto apply(Complex<V> x) {
    return both(apply(x.re), apply(x.im));
  }
};

struct IsPositive : Unary<reals | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return x > constant<V>(0);
  }
};

struct IsNegative : Unary<reals | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return is_negative(x);
  }
};

struct SignBit : Unary<floats | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return is_negative(copy_sign(constant<V>(1), x));
  }
};

struct Equal : Binary<reals | complexes | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return x == y;
  }
};

struct NotEqual : Binary<reals | complexes | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return invert(x == y);
  }
};

struct Less : Binary<reals | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return x < y;
  }
};

struct LessEqual : Binary<reals | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return at_most(x, y);
  }
};

struct Greater : Binary<reals | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return x > y;
  }
};

struct GreaterEqual : Binary<reals | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return at_most(y, x);
  }
};

/// Returns abs(x - y), or 0 for two equal infinities.
template <class V>
V gap_between(V x, V y) {
  return select(x == y, constant<V>(0), abs(x - y));
}

struct WithinEpsilon : Binary<floats | gives_mask> {
  template <class V>
  static auto apply(V x, V y, V eps) {
    return at_most(gap_between(x, y), eps);
  }
};

struct IsClose : Binary<floats | complexes | gives_mask> {
  template <class V>
  static V scaled(V x, V scale) {
    return x * scale;
  }
  template <class V>
  static Complex<V> scaled(Complex<V> x, V scale) {
    return {x.re * scale, x.im * scale};
  }
  template <class V>
  static auto apply(V x, V y, V rtol, V atol, V equal_nan) {
    using Part = PartOf<V>;
    const Part relative = as_complex(rtol).re;
    const Part absolute = as_complex(atol).re;
    Part gap = abs(x - y);
    Part reach = absolute + relative * abs(y);
    if (const auto suspect = has_overflowed(gap + reach); either_anywhere<Part>(suspect, suspect)) {
      // A quarter keeps the gap and y's magnitude in range.
      const Part scale = select(suspect, constant<Part>(0.25), constant<Part>(1));
      gap = abs(scaled(x, scale) - scaled(y, scale));
      reach = select(either(is_inf(x), is_inf(y)), constant<Part>(-1),
                     absolute * scale + relative * abs(scaled(y, scale)));
    }
    const auto nans_agree = both(both(is_nan(x), is_nan(y)), invert(is_zero(equal_nan)));
    return either(either(at_most(gap, reach), x == y), nans_agree);
  }
};

struct RelativeError : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    const V scale = select(is_inf(abs(x) + abs(y)), constant<V>(0.5), constant<V>(1));
    const V sum = abs(x * scale) + abs(y * scale);
    // Beside an infinity, the ratio's limit is 1.
    return select(x == y, constant<V>(0),
                  select(is_inf(sum), constant<V>(1), abs(x * scale - y * scale) / sum));
  }
};

struct BinaryRelativeError : Binary<floats> {
  template <class V>
  static V apply(V x, V y, V threshold) {
    return one_where<V>(RelativeError::apply(x, y) > threshold);
  }
};

struct BinaryErrors : Binary<floats> {
  template <class V>
  static V apply(V x, V y, V threshold, V min_absolute) {
    return one_where<V>(
        both(RelativeError::apply(x, y) > threshold, at_most(min_absolute, gap_between(x, y))));
  }
};

struct Comparisons : FormulaList<IsNan, IsInf, IsInfOrNan, IsFinite, IsPositive, IsNegative, SignBit, Equal,
                                 NotEqual, Less, LessEqual, Greater, GreaterEqual, WithinEpsilon, IsClose,
                                 RelativeError, BinaryRelativeError, BinaryErrors> {};
