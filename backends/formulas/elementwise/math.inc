// These formulas are the functions of C's math library, and a few like them. See traits.inc.

struct Sqrt : Unary<floats | complexes | hot> {
  template <class V>
  static V apply(V x) {
    return sqrt(x);
  }
  template <class V>
  static Complex<V> apply(Complex<V> x) {
    return each_complex<ComplexSqrt>(x);
  }
};

struct Exp : Unary<floats | complexes | hot> {
  template <class V>
  static V apply(V x) {
    return exp(x);
  }
  template <class V>
  static Complex<V> apply(Complex<V> x) {
    const V magnitude = exp(x.re);
    const Complex<V> z{magnitude * cos(x.im), magnitude * sin(x.im)};
    const auto suspect = has_overflowed(z);
    return either_anywhere<V>(suspect, suspect) ? select(suspect, each_complex<ComplexExp>(x), z) : z;
  }
};

struct Expm1 : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return expm1(x);
  }
};

struct Log : Unary<floats | complexes | hot> {
  template <class V>
  static V apply(V x) {
    return log(x);
  }
  template <class V>
  static Complex<V> apply(Complex<V> x) {
    return each_complex<ComplexLog>(x);
  }
};

struct Log1p : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return log1p(x);
  }
};

struct Log2 : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return log2(x);
  }
};

struct Log10 : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return log10(x);
  }
};

struct Sin : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return sin(x);
  }
};

struct Cos : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return cos(x);
  }
};

struct Tan : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return tan(x);
  }
};

struct Arcsin : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return asin(x);
  }
};

struct Arccos : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return acos(x);
  }
};

struct Arctan : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return atan(x);
  }
};

struct Sinh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return sinh(x);
  }
};

struct Cosh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return cosh(x);
  }
};

struct Tanh : Unary<floats | hot> {
  template <class V>
  static V apply(V x) {
    return tanh(x);
  }
};

struct Arcsinh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return asinh(x);
  }
};

struct Arccosh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return acosh(x);
  }
};

struct Arctanh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return atanh(x);
  }
};

struct Erf : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return erf(x);
  }
};

struct Erfc : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return erfc(x);
  }
};

struct ReciprocalSqrt : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return constant<V>(1) / sqrt(x);
  }
};

struct Arctan2 : Binary<floats> {
  template <class V>
  static V apply(V y, V x) {
    return atan2(y, x);
  }
};

struct Hypot : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    return hypot(x, y);
  }
};

struct LogToBase : Binary<floats> {
  template <class V>
  static V apply(V x, V base) {
    const V ratio = log(x) / log(base);
    // Rounding the logarithms can put that of an exact power, such as 1000 to base 10, beside a whole number.
    const V whole = rint(ratio);
    const V reach = abs(whole) * constant<V>(is_f32<V> ? 0x1p-22 : 0x1p-51);
    const auto beside = both(at_most(abs(ratio - whole), reach), invert(ratio == whole));
    return either_anywhere<V>(beside, beside) ? select(both(beside, pow(base, whole) == x), whole, ratio)
                                              : ratio;
  }
};

struct LogAddExp : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    const V zero = constant<V>(0);
    const V high = maximum(x, y);
    const V low = minimum(x, y);
    // The difference of two equal infinities would be NaN.
    const V gap = select(x == y, zero, low - high);
    // `exp` magnifies the gap's rounding error, which shows if the greater operand is nearly 0.
    const V error = select(abs(high) < constant<V>(1), (low - gap) - high, zero);
    const V ratio = exp(gap);
    return high + log1p(select(is_zero(ratio), zero, mul_add(ratio, error, ratio)));
  }
};

struct CopySign : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    return copy_sign(x, y);
  }
};

/// A 16-bit float arrives as f32, so the parameters describe the dtype: the gap above 1, and the least and
/// greatest positive values.
struct NextAfter : Binary<floats> {
  template <class V>
  static V apply(V x, V y, V epsilon, V least, V greatest) {
    // A step of 0.625 to 1.25 times the gap above |x| rounds to the neighbour on either side. Only a
    // subnormal step can itself round down to half the gap.
    const V length = maximum(abs(x) * (epsilon * constant<V>(0.625)), least);
    const V step = select(x < y, length, negate(length));
    const V moved = select(x + step == x, x + (step + step), x + step);
    const V next = copy_sign(select(is_inf(x), greatest, moved), select(is_zero(x), step, x));
    return select(either(is_nan(x), is_nan(y)), x + y, select(x == y, y, next));
  }
};

struct LowerGamma : Binary<floats> {
  template <class V>
  static V apply(V a, V x) {
    return each<IncompleteGamma<false>>(a, x);
  }
};

struct UpperGamma : Binary<floats> {
  template <class V>
  static V apply(V a, V x) {
    return each<IncompleteGamma<true>>(a, x);
  }
};

struct Math : FormulaList<Sqrt, Exp, Expm1, Log, Log1p, Log2, Log10, Sin, Cos, Tan, Arcsin, Arccos, Arctan,
                          Sinh, Cosh, Tanh, Arcsinh, Arccosh, Arctanh, Erf, Erfc, ReciprocalSqrt, Arctan2,
                          Hypot, LogToBase, LogAddExp, CopySign, NextAfter, LowerGamma, UpperGamma> {};
