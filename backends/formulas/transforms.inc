// Formulas of one operand. See traits.inc.

struct Identity : Wrapping {
  template <class V>
  static V apply(V x) {
    return x;
  }
};

struct Abs : OnNumbers {
  template <class V>
  static V apply(V x) {
    return abs(x);
  }
};

struct Negative : Wrapping {
  template <class V>
  static V apply(V x) {
    return negate(x);
  }
};

struct Sqrt : OnFloats {
  template <class V>
  static V apply(V x) {
    return sqrt(x);
  }
};

struct Exp : OnFloats {
  template <class V>
  static V apply(V x) {
    return exp(x);
  }
};

struct Log : OnFloats {
  template <class V>
  static V apply(V x) {
    return log(x);
  }
};

struct Tanh : OnFloats {
  template <class V>
  static V apply(V x) {
    return tanh(x);
  }
};

struct Sigmoid : OnFloats {
  template <class V>
  static V apply(V x) {
    const V decay = exp(negate(abs(x)));  // Of a negative number only, so it can't overflow.
    const V one = constant<V>(1);
    return divide(select(x < constant<V>(0), decay, one), one + decay);
  }
};

using Transforms = FormulaList<Identity, Abs, Negative, Sqrt, Exp, Log, Tanh, Sigmoid>;
