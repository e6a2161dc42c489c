// What all formulas are made of. The files of this folder include no header and have no guard: each back end
// includes them in its own namespace, after the vocabulary that they are written in:
//   any number   constant select < > == at_most plus minus negate abs multiply divide maximum minimum
//   floats       + - * / mul_add polynomial copy_sign is_nan floor ceil trunc rint, and C's functions from
//                sqrt to erfc
//   integers     bit_and bit_or bit_xor, and shifted<leftwards> by less than the width
//   comparisons  both either differ invert either_anywhere
//   lanes        lane_count lane_of with_lane
//   each<F>      F::apply on single elements, for what has no vector form
// V is whatever the back end computes on, and Lane<V> one element of it. 16-bit floats arrive as f32, and
// bool as u8.

template <class V>
inline constexpr bool is_float = std::is_floating_point_v<Lane<V>>;
template <class V>
inline constexpr bool is_f32 = std::is_same_v<Lane<V>, float>;
template <class V>
inline constexpr bool is_signed_integer = !is_float<V> && std::is_signed_v<Lane<V>>;

/// The greatest finite value of a float type.
template <class V>
inline constexpr double largest = is_f32<V> ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;

template <class V>
auto is_inf(V x) {
  return abs(x) > constant<V>(largest<V>);
}

template <class V>
auto is_zero(V x) {
  return x == constant<V>(0);
}

template <class V>
auto is_negative(V x) {
  return x < constant<V>(0);
}

template <class V, class Mask>
V one_where(Mask holds) {
  return select(holds, constant<V>(1), constant<V>(0));
}

template <class V>
V clipped(V x, V low, V high) {
  return minimum(maximum(x, low), high);
}

/// Returns a key that orders as abs(x) does, even for the least signed integer, whose magnitude doesn't fit.
template <class V>
V magnitude_key(V x) {
  if constexpr (is_signed_integer<V>) {
    return plus(abs(x), constant<V>(static_cast<double>(std::numeric_limits<Lane<V>>::min())));
  } else {
    return abs(x);
  }
}

using Traits = unsigned;
inline constexpr Traits floats = 1U << 0U;
inline constexpr Traits integers = 1U << 1U;
inline constexpr Traits bools = 1U << 2U;
inline constexpr Traits complexes = 1U << 3U;
inline constexpr Traits numbers = floats | integers;
inline constexpr Traits reals = numbers | bools;
/// `apply` returns a mask, and the op's result is `bool`.
inline constexpr Traits gives_mask = 1U << 4U;
/// `apply` returns real numbers for complex inputs.
inline constexpr Traits gives_part = 1U << 5U;
/// Signed and unsigned integers give the same bits, so they share a kernel.
inline constexpr Traits ignores_sign = 1U << 6U;
/// The third input is stored as `bool`, or in the compute type, rather than as the others are.
inline constexpr Traits third_is_mask = 1U << 7U;
inline constexpr Traits third_is_wide = 1U << 8U;
/// The formula is worth more code: an unrolled loop on the CPU, and on a GPU kernels of its own, one of which
/// transposes.
inline constexpr Traits hot = 1U << 9U;

/// A formula's `apply` takes its inputs, and then any parameters.
template <int input_count, Traits traits>
struct Formula {
  static constexpr int inputs = input_count;
  static constexpr bool has(Traits some) { return (traits & some) != 0; }
};

template <Traits traits>
using Unary = Formula<1, traits>;
template <Traits traits>
using Binary = Formula<2, traits>;
template <Traits traits>
using Ternary = Formula<3, traits>;

/// Calls `F::apply` with the values, followed by as many parameters as it takes.
template <class F, class V, class... Values>
__attribute__((always_inline)) inline auto evaluate(const V* parameters, Values... values) {
  if constexpr (requires { F::apply(values...); }) {
    return F::apply(values...);
  } else {
    static_assert(sizeof...(values) < F::inputs + 3, "`apply` doesn't take this type.");
    return evaluate<F>(parameters + 1, values..., *parameters);
  }
}

template <class... Formulas>
struct FormulaList {};
