#pragma once

#include <bit>
#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "opx/export.hpp"

namespace opx {

/// The type of an array's elements.
enum class DType : std::uint8_t {
  boolean,
  u8,
  u16,
  u32,
  u64,
  i8,
  i16,
  i32,
  i64,
  f16,
  bf16,
  f32,
  f64,
  c64,
  c128,
  utf8
};

OPX_API std::string to_string(DType dtype);
OPX_API std::ostream& operator<<(std::ostream& stream, DType dtype);

/// An element of an `f16` array: IEEE 754 binary16. For storage; compute in `float`.
struct OPX_API Float16 {
  std::uint16_t bits = 0;

  Float16() = default;
  explicit Float16(double value);
  explicit operator float() const;
};

/// An element of a `bf16` array: the upper half of a `float`. For storage; compute in `float`.
struct OPX_API BFloat16 {
  std::uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator float() const;
};

/// A C++ type that has a dtype.
template <class T>
concept Element = (std::integral<T> && sizeof(T) <= 8) || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, Float16> || std::same_as<T, BFloat16> ||
                  std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::same_as<T, bool>) return DType::boolean;
  if (std::same_as<T, Float16>) return DType::f16;
  if (std::same_as<T, BFloat16>) return DType::bf16;
  if (std::same_as<T, float>) return DType::f32;
  if (std::same_as<T, double>) return DType::f64;
  if (std::same_as<T, std::complex<float>>) return DType::c64;
  if (std::same_as<T, std::complex<double>>) return DType::c128;
  const DType narrowest = std::is_signed_v<T> ? DType::i8 : DType::u8;
  return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
}();

}  // namespace opx
