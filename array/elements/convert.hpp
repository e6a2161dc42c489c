#pragma once

// These functions convert one element on the CPU. A compiler can turn all their branches into selects, so the
// cast kernels are loops over them. They assume the default floating-point mode.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "array/elements/dtypes.hpp"

namespace opx {

[[gnu::always_inline]] inline float widen(Float16 value) {
  const std::uint32_t magnitude = value.bits & 0x7FFFU;
  const std::uint32_t rebiased = (magnitude << 13U) + ((magnitude >= 0x7C00U ? 224U : 112U) << 23U);
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400U ? subnormal : rebiased) | (value.bits & 0x8000U) << 16U);
}

[[gnu::always_inline]] inline Float16 narrow_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  // Beside 0.5, a float's last place is an f16's smallest subnormal, so the addition does the rounding.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
  const std::uint32_t rebiased = magnitude - (112U << 23U);
  const std::uint32_t to_nearest_even = (rebiased + 0xFFFU + ((rebiased >> 13U) & 1U)) >> 13U;
  std::uint32_t result = magnitude < 0x38800000U ? subnormal : to_nearest_even;
  result = magnitude >= 0x47800000U ? 0x7C00U : result;
  result = magnitude > 0x7F800000U ? 0x7E00U : result;
  Float16 half;
  half.bits = static_cast<std::uint16_t>(result | ((bits >> 16U) & 0x8000U));
  return half;
}

#include "array/elements/convert.inc"

/// Calls `convert` for dtypes that are known only at run time.
void convert_element(const void* from, DType from_dtype, void* to, DType to_dtype);

/// Calls `value_for_check` for a dtype that is known only at run time.
double element_for_check(const void* element, DType dtype, bool inf_first = false);

inline double element_as_double(const void* element, DType dtype) {
  double value = 0;
  convert_element(element, dtype, &value, DType::f64);
  return value;
}

/// Returns the nearest value that a float `dtype` can hold.
inline double rounded_to(double value, DType dtype) {
  std::uint64_t element = 0;
  convert_element(&value, DType::f64, &element, dtype);
  return element_as_double(&element, dtype);
}

}  // namespace opx
