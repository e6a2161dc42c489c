// These formulas pick one of several values. See traits.inc.

struct Where : Ternary<reals | complexes | ignores_sign | third_is_mask> {
  template <class V>
  static V apply(V x, V y, V mask) {
    return select(is_zero(mask), y, x);
  }
};

struct Clip : Ternary<numbers> {
  template <class V>
  static V apply(V x, V low, V high) {
    return clipped(x, low, high);
  }
};

struct ReplaceNans : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    return select(is_nan(x), y, x);
  }
};

struct NanToNum : Unary<floats> {
  template <class V>
  static V apply(V x, V nan, V posinf, V neginf) {
    return select(is_nan(x), nan, select(is_inf(x), select(is_negative(x), neginf, posinf), x));
  }
};

struct Selections : FormulaList<Where, Clip, ReplaceNans, NanToNum> {};
