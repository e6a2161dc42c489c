// These are the logical and bitwise formulas. See traits.inc.

struct LogicalNot : Unary<reals | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x) {
    return is_zero(x);
  }
};

struct LogicalAnd : Binary<reals | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return invert(either(is_zero(x), is_zero(y)));
  }
};

struct LogicalOr : Binary<reals | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return invert(both(is_zero(x), is_zero(y)));
  }
};

struct LogicalXor : Binary<reals | ignores_sign | gives_mask> {
  template <class V>
  static auto apply(V x, V y) {
    return differ(is_zero(x), is_zero(y));
  }
};

struct BitwiseAnd : Binary<integers | bools | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return bit_and(x, y);
  }
};

struct BitwiseOr : Binary<integers | bools | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return bit_or(x, y);
  }
};

struct BitwiseXor : Binary<integers | bools | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return bit_xor(x, y);
  }
};

struct FlipBits : Unary<integers | bools | ignores_sign> {
  template <class V>
  static V apply(V x, V bits) {
    return bit_xor(x, bits);
  }
};

/// Rotates one integer in an unsigned type, where shifts are defined. A narrow integer is in the low bits.
template <bool leftwards>
struct BitRotator {
  template <class T>
  static T apply(T x, T places) {
    using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    constexpr Bits width = 8 * sizeof(T);
    const auto count = static_cast<Bits>(places);  // A negative count keeps its residue.
    const Bits own = static_cast<Bits>(x) & (~Bits{0} >> (8 * sizeof(Bits) - width));
    const Bits left = (leftwards ? count : 0 - count) % width;
    return static_cast<T>(own << left | own >> ((width - left) % width));
  }
};

/// A count that is negative, or the width or more, shifts every bit out.
template <bool leftwards, class V>
V shifted_or_emptied(V x, V places) {
  const V last = constant<V>(8 * sizeof(Lane<V>) - 1);
  const V within = bit_and(places, last);
  const V empty = leftwards ? constant<V>(0) : negate(one_where<V>(is_negative(x)));
  return select(within == places, shifted<leftwards>(x, within), empty);
}

struct LeftShift : Binary<integers | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return shifted_or_emptied<true>(x, y);
  }
};

struct RightShift : Binary<integers> {
  template <class V>
  static V apply(V x, V y) {
    return shifted_or_emptied<false>(x, y);
  }
};

struct RotateLeft : Binary<integers | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return each<BitRotator<true>>(x, y);
  }
};

struct RotateRight : Binary<integers | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return each<BitRotator<false>>(x, y);
  }
};

struct Logic : FormulaList<LogicalNot, LogicalAnd, LogicalOr, LogicalXor, BitwiseAnd, BitwiseOr, BitwiseXor,
                           FlipBits, LeftShift, RightShift, RotateLeft, RotateRight> {};
