// Tests of elements, comparisons, and measures of error. See traits.inc.

struct IsNan : Unary<reals | complexes | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return is_nan(x);
  }
};

/// `is_inf`, for integers too, of which it is as false as `is_nan`.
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
      return at_most(abs(x), constant<V>(largest<V>));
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

struct WithinEpsilon : Binary<floats | gives_mask> {
  template <class V>
  static auto apply(V x, V y, V eps) {
    return at_most(abs(x - y), eps);
  }
};

struct IsClose : Binary<floats | complexes | gives_mask> {
  template <class V>
  static auto apply(V x, V y, V rtol, V atol, V equal_nan) {
    const auto within = at_most(abs(x - y), as_complex(atol).re + as_complex(rtol).re * abs(y));
    const auto nans_agree = both(both(is_nan(x), is_nan(y)), invert(is_zero(equal_nan)));
    return either(either(both(within, invert(is_inf(y))), x == y), nans_agree);
  }
};

struct RelativeError : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    const V scale = select(is_inf(abs(x) + abs(y)), constant<V>(0.5), constant<V>(1));
    const V sum = abs(x * scale) + abs(y * scale);
    return select(is_zero(sum), sum, abs(x * scale - y * scale) / sum);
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
    return one_where<V>(both(RelativeError::apply(x, y) > threshold, at_most(min_absolute, abs(x - y))));
  }
};

struct Comparisons : FormulaList<IsNan, IsInf, IsInfOrNan, IsFinite, IsPositive, IsNegative, Equal, NotEqual,
                                 Less, LessEqual, Greater, GreaterEqual, WithinEpsilon, IsClose,
                                 RelativeError, BinaryRelativeError, BinaryErrors> {};
