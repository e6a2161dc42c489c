#pragma once

// The rules by which one element changes dtype. They have no branches that a compiler can't turn into
// selects, so the cast kernels are loops over them. They assume the default floating-point mode.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "array/dtypes.hpp"

namespace opx {

[[gnu::always_inline]] inline float widen(BFloat16 value) {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16U);
}

[[gnu::always_inline]] inline float widen(Float16 value) {
  const std::uint32_t magnitude = value.bits & 0x7FFFU;
  const std::uint32_t rebiased = (magnitude << 13U) + ((magnitude >= 0x7C00U ? 224U : 112U) << 23U);
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400U ? subnormal : rebiased) | (value.bits & 0x8000U) << 16U);
}

/// Drops the low `count` bits, rounding to nearest even.
[[gnu::always_inline]] inline std::uint32_t round_off(std::uint32_t bits, std::uint32_t count) {
  return (bits + (1U << (count - 1U)) - 1U + ((bits >> count) & 1U)) >> count;
}

template <Half To>
[[gnu::always_inline]] inline To narrow(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  const bool nan = magnitude > 0x7F800000U;
  std::uint32_t result = 0;
  if constexpr (std::is_same_v<To, BFloat16>) {
    result = nan ? 0x7FC0U : round_off(magnitude, 16);
  } else {
    // Beside 0.5, a float's last place is an f16's smallest subnormal, so the addition does the rounding.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
    const std::uint32_t normal = round_off(magnitude - (112U << 23U), 13);
    result = magnitude < 0x38800000U ? subnormal : normal;
    result = magnitude >= 0x47800000U ? 0x7C00U : result;
    result = nan ? 0x7E00U : result;
  }
  To half;
  half.bits = static_cast<std::uint16_t>(result | ((bits >> 16U) & 0x8000U));
  return half;
}

/// Rounds to the neighbouring float with an odd last bit, unless exact. Narrowing that to 16 bits gives what
/// one rounding would have; going through the nearest float wouldn't always.
template <class From>
[[gnu::always_inline]] inline float round_to_odd(From value) {
  if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
    // Folds the bits that a double can't hold into one that it can.
    const bool wide = value > (From{1} << 53U) || (std::is_signed_v<From> && value / (From{1} << 53U) != 0);
    const From sticky = (value & 0xFFF) != 0 ? 0x1000 : 0;
    return round_to_odd(static_cast<double>(wide ? (value & ~From{0xFFF}) | sticky : value));
  } else if constexpr (std::is_integral_v<From>) {
    return sizeof(From) < 4 ? static_cast<float>(value) : round_to_odd(static_cast<double>(value));
  } else {
    const auto nearest = static_cast<float>(value);
    const From before = std::abs(value);
    const From after = std::abs(static_cast<From>(nearest));
    const std::uint32_t truncated = std::bit_cast<std::uint32_t>(nearest) - (after > before ? 1U : 0U);
    return std::bit_cast<float>(truncated | (after != before ? 1U : 0U));
  }
}

template <class To, class From>
[[gnu::always_inline]] inline To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (Half<From>) {
    return convert<To>(widen(value));
  } else if constexpr (Half<To>) {
    return narrow<To>(round_to_odd(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    constexpr auto lowest = static_cast<From>(Limits::min());
    constexpr From past_highest = static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
    const From low = value < lowest ? lowest : value;
    const auto truncated = static_cast<To>(value < past_highest ? low : From{0});  // NaN gives 0.
    return value >= past_highest ? Limits::max() : truncated;
  } else {
    return static_cast<To>(value);
  }
}

/// `convert`, for dtypes that are known only at run time.
void convert_element(const void* from, DType from_dtype, void* to, DType to_dtype);

inline double element_as_double(const void* element, DType dtype) {
  double value = 0;
  convert_element(element, dtype, &value, DType::f64);
  return value;
}

}  // namespace opx
