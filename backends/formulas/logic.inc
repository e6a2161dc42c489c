// Logical and bitwise formulas. See traits.inc.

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

/// Moves the bits of one integer, in a type where that is defined and a narrow one's are in the low end.
template <bool leftwards, bool cyclic>
struct BitMover {
  template <class T>
  static T apply(T x, T places) {
    using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    constexpr Bits width = 8 * sizeof(T);
    const auto count = static_cast<Bits>(places);  // A negative one becomes too large, and keeps its residue.
    if constexpr (cyclic) {
      const Bits own = static_cast<Bits>(x) & (~Bits{0} >> (8 * sizeof(Bits) - width));
      const Bits left = (leftwards ? count : 0 - count) % width;
      return static_cast<T>(own << left | own >> ((width - left) % width));
    } else {
      // With no branch, so that it is vectorised. The shift of a negative number is that of its complement.
      const Bits sign =
          !leftwards && std::is_signed_v<T> ? 0 - (static_cast<Bits>(x) >> (8 * sizeof(Bits) - 1)) : 0;
      const Bits kept = (static_cast<Bits>(x) ^ sign) & (0 - static_cast<Bits>(count < width));
      return static_cast<T>((leftwards ? kept << (count % width) : kept >> (count % width)) ^ sign);
    }
  }
};

struct LeftShift : Binary<integers | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return each<BitMover<true, false>>(x, y);
  }
};

struct RightShift : Binary<integers> {
  template <class V>
  static V apply(V x, V y) {
    return each<BitMover<false, false>>(x, y);
  }
};

struct RotateLeft : Binary<integers | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return each<BitMover<true, true>>(x, y);
  }
};

struct RotateRight : Binary<integers | ignores_sign> {
  template <class V>
  static V apply(V x, V y) {
    return each<BitMover<false, true>>(x, y);
  }
};

struct Logic : FormulaList<LogicalNot, LogicalAnd, LogicalOr, LogicalXor, BitwiseAnd, BitwiseOr, BitwiseXor,
                           LeftShift, RightShift, RotateLeft, RotateRight> {};
