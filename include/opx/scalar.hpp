#pragma once

/// @file
/// The type in which ops take a C++ number.

#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <variant>

#include "opx/dtype.hpp"
#include "opx/export.hpp"

namespace opx {

namespace detail {
struct ScalarAccess;
}  // namespace detail

/// Any C++ number, held exactly until an op converts it to the dtype of the op's arrays.
///
/// Beside an integer array, a number that the dtype can't hold exactly is a `DTypeError`. Beside a float
/// array the number is rounded, and beside an `f16` or `bf16` array it is rounded only to `f32`. A comparison
/// or a condition does round it to 16 bits if it is in that dtype's normal range, so that an `f16` 0.1 equals
/// 0.1.
class Scalar {
  using Widest = std::complex<long double>;

 public:
  /// Holds a signed integer.
  template <std::signed_integral T>
  constexpr Scalar(T number) : value_(std::int64_t{number}) {}
  /// Holds an unsigned integer or a `bool`.
  template <std::unsigned_integral T>
  constexpr Scalar(T number) : value_(std::uint64_t{number}) {}
  /// Holds a floating-point number.
  template <std::floating_point T>
  constexpr Scalar(T number) : value_(std::conditional_t<std::same_as<T, long double>, Widest, T>(number)) {}
  /// Holds a complex number.
  template <std::floating_point T>
  constexpr Scalar(std::complex<T> number) : value_(Widest(number)) {}
  /// Holds the value of an `f16` element.
  Scalar(Float16 number) : value_(static_cast<float>(number)) {}
  /// Holds the value of a `bf16` element.
  Scalar(BFloat16 number) : value_(static_cast<float>(number)) {}

 private:
  friend struct detail::ScalarAccess;

  std::variant<std::int64_t, std::uint64_t, float, double, Widest> value_;
};

/// A type that converts to a `Scalar`.
template <class T>
concept Number = std::convertible_to<T, Scalar>;

/// Returns the number as text.
OPX_API std::string to_string(const Scalar& scalar);
/// Prints the number.
OPX_API std::ostream& operator<<(std::ostream& stream, const Scalar& scalar);

}  // namespace opx
