#pragma once

/// @file
/// The dtypes, and the C++ types of their elements.

#include <bit>
#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "opx/export.hpp"

namespace opx {

/// The type of an array's elements. The number in a name is the element's width in bits.
///
/// | dtype | C++ type |
/// |---|---|
/// | `boolean` | `bool` |
/// | `u8` to `u64`, `i8` to `i64` | the unsigned and signed integers |
/// | `f16`, `bf16` | `Float16`, `BFloat16` |
/// | `f32`, `f64` | `float`, `double` |
/// | `c64`, `c128` | `std::complex<float>`, `std::complex<double>` |
/// | `utf8` | `std::string` |
///
/// Complex arrays have arithmetic, `exp`, `log`, `sqrt`, `power`, `conj`, `real`, `imag`, `abs`, `angle`,
/// `sum` and `mean`, tests for equality and NaN, casts, and linear algebra. Complex numbers have no order, so
/// conditions don't apply to them, and neither do the other mathematical functions, such as `sin`. For a
/// panic, a complex element is a NaN or an Inf if either of its parts is.
///
/// A `utf8` array is read-only and always on the CPU. It can be viewed, copied, printed and saved, and
/// compared with other text. `take`, `concatenate`, `stack`, `unique` and `unique_all` return new text. Any
/// other op is a `DTypeError`.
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

/// Returns the dtype's name, such as "f32". That of `DType::boolean` is "bool".
OPX_API std::string to_string(DType dtype);
/// Prints the dtype's name.
OPX_API std::ostream& operator<<(std::ostream& stream, DType dtype);

/// An element of an `f16` array, in IEEE 754's binary16 format. It has no arithmetic: convert it to `float`.
struct OPX_API Float16 {
  /// The stored bit pattern.
  std::uint16_t bits = 0;

  /// Makes a zero.
  Float16() = default;
  /// Rounds a number to the nearest `f16`.
  explicit Float16(double value);
  /// Returns the exact value.
  explicit operator float() const;
};

/// An element of a `bf16` array, which is the upper half of a `float`. It has no arithmetic: convert it to
/// `float`.
struct OPX_API BFloat16 {
  /// The stored bit pattern.
  std::uint16_t bits = 0;

  /// Makes a zero.
  BFloat16() = default;
  /// Rounds a number to the nearest `bf16`.
  explicit BFloat16(double value);
  /// Returns the exact value.
  explicit operator float() const;
};

/// A C++ type that has a dtype.
template <class T>
concept Element = (std::integral<T> && sizeof(T) <= 8) || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, Float16> || std::same_as<T, BFloat16> ||
                  std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// The dtype of a C++ type. For example, `dtype_of<float>` is `DType::f32`.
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
