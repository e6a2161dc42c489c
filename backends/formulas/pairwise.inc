// Formulas of two operands. See traits.inc.

struct Add : Wrapping {
  template <class V>
  static V apply(V x, V y) {
    return x + y;
  }
};

struct Subtract : Wrapping {
  template <class V>
  static V apply(V x, V y) {
    return x - y;
  }
};

struct Multiply : Wrapping {
  template <class V>
  static V apply(V x, V y) {
    return multiply(x, y);
  }
};

struct Divide : OnNumbers {
  template <class V>
  static V apply(V x, V y) {
    return divide(x, y);
  }
};

struct Maximum : OnAnything {
  template <class V>
  static V apply(V x, V y) {
    return maximum(x, y);
  }
};

struct Minimum : OnAnything {
  template <class V>
  static V apply(V x, V y) {
    return minimum(x, y);
  }
};

using Pairwise = FormulaList<Add, Subtract, Multiply, Divide, Maximum, Minimum>;
