// The functions of C's math library, and their kin. See traits.inc.

struct Sqrt : Unary<floats | hot> {
  template <class V>
  static V apply(V x) {
    return sqrt(x);
  }
};

struct Exp : Unary<floats | hot> {
  template <class V>
  static V apply(V x) {
    return exp(x);
  }
};

struct Expm1 : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return expm1(x);
  }
};

struct Log : Unary<floats | hot> {
  template <class V>
  static V apply(V x) {
    return log(x);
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
    return log(x) / log(base);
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
                          Hypot, LogToBase, LowerGamma, UpperGamma> {};
