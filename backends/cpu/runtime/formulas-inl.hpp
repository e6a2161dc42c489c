// This file defines the vocabulary that formulas are written in, on Highway's vectors.
//
// It also fills gaps of Highway 1.0.3, which has no 8-bit multiply or integer divide, loses a NaN in `Min`
// and `Max`, and on NEON leaves signed overflow undefined.
#if defined(OPX_FORMULAS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_FORMULAS_INL
#undef OPX_FORMULAS_INL
#else
#define OPX_FORMULAS_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "backends/cpu/runtime/library-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

// traits.inc needs the vocabulary's names, so its own `is_float` comes too late for this file.
template <class V>
concept Floats = std::is_floating_point_v<Lane<V>>;

template <class Mask>
HWY_INLINE Mask both(Mask left, Mask right) {
  return hn::And(left, right);
}

template <class Mask>
HWY_INLINE Mask either(Mask left, Mask right) {
  return hn::Or(left, right);
}

template <class Mask>
HWY_INLINE Mask differ(Mask left, Mask right) {
  return hn::Xor(left, right);
}

template <class Mask>
HWY_INLINE Mask invert(Mask mask) {
  return hn::Not(mask);
}

template <class V, class Mask>
HWY_INLINE bool either_anywhere(Mask left, Mask right) {
  return !hn::AllFalse(hn::DFromV<V>(), hn::Or(left, right));
}

template <class Mask, class V>
HWY_INLINE V select(Mask mask, V yes, V no) {
  return hn::IfThenElse(mask, yes, no);
}

template <class V>
HWY_INLINE auto at_most(V x, V y) {
  if constexpr (Floats<V>) {
    return x <= y;
  } else {
    return hn::Not(x > y);
  }
}

template <class V>
HWY_INLINE auto is_nan(V x) {
  if constexpr (Floats<V>) {
    return hn::IsNaN(x);
  } else {
    return nowhere(x);
  }
}

template <class Function, class V, class... More>
HWY_INLINE V each(V x, More... more) {
  return lanewise<Function::template apply<Lane<V>>>(x, more...);
}

template <class V>
HWY_INLINE int lane_count(V /*x*/) {
  return static_cast<int>(hn::Lanes(hn::DFromV<V>()));
}

template <class V>
HWY_INLINE Lane<V> lane_of(V x, int lane) {
  return hn::ExtractLane(x, static_cast<std::size_t>(lane));
}

template <class V>
HWY_INLINE V with_lane(V x, int lane, Lane<V> value) {
  return hn::InsertLane(x, static_cast<std::size_t>(lane), value);
}

/// Reinterprets integers as unsigned, since on NEON g++ assumes that signed lanes don't overflow.
template <class V>
HWY_INLINE auto wrapping(V x) {
  if constexpr (Floats<V>) {
    return x;
  } else {
    return bits(x);
  }
}

template <class V>
HWY_INLINE V plus(V x, V y) {
  return from_bits<V>(wrapping(x) + wrapping(y));
}

template <class V>
HWY_INLINE V minus(V x, V y) {
  return from_bits<V>(wrapping(x) - wrapping(y));
}

template <class V>
HWY_INLINE V bit_and(V x, V y) {
  return hn::And(x, y);
}

template <class V>
HWY_INLINE V bit_or(V x, V y) {
  return hn::Or(x, y);
}

template <class V>
HWY_INLINE V bit_xor(V x, V y) {
  return hn::Xor(x, y);
}

/// Narrow lanes have no per-lane shift, and so take one step for each bit of the count.
template <bool leftwards, int step = 1, class V>
HWY_INLINE V shifted(V x, V places) {
  if constexpr (sizeof(Lane<V>) >= 4) {
    return leftwards ? x << places : x >> places;
  } else if constexpr (step == 8 * sizeof(Lane<V>)) {
    return x;
  } else {
    const V moved = leftwards ? hn::ShiftLeft<step>(x) : hn::ShiftRight<step>(x);
    return shifted<leftwards, 2 * step>(select(hn::TestBit(places, constant<V>(step)), moved, x), places);
  }
}

template <class V>
HWY_INLINE V copy_sign(V x, V y) {
  return hn::CopySign(x, y);
}

template <class V>
HWY_INLINE V negate(V x) {
  if constexpr (Floats<V>) {
    return hn::Neg(x);
  } else {
    return from_bits<V>(bits(constant<V>(0)) - bits(x));
  }
}

template <class V>
HWY_INLINE V abs(V x) {
  if constexpr (std::is_unsigned_v<Lane<V>>) {
    return x;
  } else {
    return hn::Abs(x);
  }
}

inline std::uint8_t multiply_bytes(std::uint8_t x, std::uint8_t y) {
  return static_cast<std::uint8_t>(x * y);
}

template <class V>
HWY_INLINE V multiply(V x, V y) {
  if constexpr (sizeof(Lane<V>) == 1) {
    return lanewise<multiply_bytes>(x, y);
  } else {
    return from_bits<V>(wrapping(x) * wrapping(y));
  }
}

/// Where Highway emulates rounding, it is wrong just below a half.
inline constexpr bool has_rounding = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

/// The executioner has refused a divisor of zero. This only has to survive one.
template <class T>
HWY_INLINE T divide_integers(T x, T y) {
  const T divisor = y == 0 ? T{1} : y;
  if constexpr (sizeof(T) <= 2) {  // Float division is exact here, and has a vector instruction.
    return static_cast<T>(static_cast<std::int32_t>(static_cast<float>(x) / static_cast<float>(divisor)));
  } else if constexpr (sizeof(T) == 4) {
    // Doubles are exact too. The one quotient that doesn't fit wraps, and an unsigned one is shifted to fit.
    constexpr double shift = std::is_signed_v<T> ? 0 : 0x1p31;
    const double quotient = std::trunc(static_cast<double>(x) / static_cast<double>(divisor)) - shift;
    const auto whole = static_cast<std::int32_t>(quotient == 0x1p31 ? -0x1p31 : quotient);
    return static_cast<T>(static_cast<std::uint32_t>(whole) + static_cast<std::uint32_t>(shift));
  } else {
    const bool may_overflow = std::is_signed_v<T> && divisor == static_cast<T>(-1);
    return may_overflow ? static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x)) : x / divisor;
  }
}

template <class V>
HWY_INLINE V divide(V x, V y) {
  if constexpr (Floats<V>) {
    return x / y;
  } else {
    if constexpr (sizeof(Lane<V>) == 8 && has_rounding) {
      // Integers from 0 to 2^52 are the low bits of doubles from 2^52 on, and divide exactly as those.
      const hn::RebindToFloat<hn::DFromV<V>> d;
      const auto base = hn::Set(d, 0x1p52);
      const auto as_double = [&](V whole) HWY_ATTR { return hn::Or(hn::BitCast(d, whole), base) - base; };
      const auto high = hn::ShiftRight<52>(hn::Or(bits(x), bits(y)));
      if (hn::AllTrue(hn::DFromV<decltype(high)>(), high == hn::Zero(hn::DFromV<decltype(high)>())))
        return from_bits<V>(hn::Xor(hn::Trunc(as_double(x) / as_double(y)) + base, base));
    }
    return lanewise<divide_integers<Lane<V>>>(x, y);
  }
}

// Highway's Max and Min lose a NaN.

template <class V>
HWY_INLINE V maximum(V x, V y) {
  if constexpr (Floats<V>) {
    return select(hn::Or(x > y, hn::IsNaN(x)), x, y);
  } else {
    return hn::Max(x, y);
  }
}

template <class V>
HWY_INLINE V minimum(V x, V y) {
  if constexpr (Floats<V>) {
    return select(hn::Or(x < y, hn::IsNaN(x)), x, y);
  } else {
    return hn::Min(x, y);
  }
}

template <class V>
HWY_INLINE V floor(V x) {
  return has_rounding ? hn::Floor(x) : lanewise([](auto lane) { return std::floor(lane); }, x);
}

template <class V>
HWY_INLINE V ceil(V x) {
  return has_rounding ? hn::Ceil(x) : lanewise([](auto lane) { return std::ceil(lane); }, x);
}

template <class V>
HWY_INLINE V trunc(V x) {
  return has_rounding ? hn::Trunc(x) : lanewise([](auto lane) { return std::trunc(lane); }, x);
}

template <class V>
HWY_INLINE V rint(V x) {
  return has_rounding ? hn::Round(x) : lanewise([](auto lane) { return std::rint(lane); }, x);
}

template <class V>
HWY_INLINE V sqrt(V x) {
  return hn::Sqrt(x);
}

template <class V>
HWY_INLINE V exp(V x) {
  return Exponential<V>::anywhere(x);
}

template <class V>
HWY_INLINE V log(V x) {
  if constexpr (sizeof(Lane<V>) == 4) {
    return log_f32(x);
  } else {
    return library_log(x);
  }
}

template <class V>
HWY_INLINE V tanh(V x) {
  if constexpr (sizeof(Lane<V>) == 4) {
    return tanh_f32(x);
  } else {
    return library_tanh(x);
  }
}

/// Holds each set of 8 bits as 8 `bool`s.
inline constexpr auto bools_of_bits = [] {
  std::array<std::array<std::uint8_t, 8>, 256> table{};
  for (std::size_t set = 0; set < table.size(); ++set) {
    for (std::size_t bit = 0; bit < 8; ++bit) table[set][bit] = (set >> bit) & 1U;
  }
  return table;
}();

/// Stores a comparison's result as `bool`s.
template <class D>
HWY_INLINE void store_mask(D d, hn::Mask<D> mask, std::uint8_t* z) {
  const hn::RebindToUnsigned<D> whole;
  const hn::Rebind<std::uint8_t, D> bytes;
  const auto flags = hn::IfThenElseZero(hn::RebindMask(whole, mask), hn::Set(whole, 1));
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    hn::StoreU(flags, bytes, z);
  } else if constexpr (HWY_TARGET == HWY_AVX2 && sizeof(hn::TFromD<D>) >= 4) {
    // AVX2 takes several shuffles to narrow lanes, and one instruction to collect their signs.
    std::array<std::uint8_t, 8> set{};
    hn::StoreMaskBits(d, mask, set.data());
    std::memcpy(z, bools_of_bits[set[0]].data(), hn::MaxLanes(D()));
  } else {
    hn::StoreU(hn::TruncateTo(bytes, flags), bytes, z);
  }
}

// clang-format off
#include "backends/formulas/traits.inc"
#include "backends/formulas/elementwise/complex.inc"
#include "backends/formulas/reduce/reductions.inc"
// clang-format on

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
