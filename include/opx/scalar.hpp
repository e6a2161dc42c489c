#pragma once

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

/// Any C++ number, held exactly until an op gives it the array's dtype.
class Scalar {
  using Widest = std::complex<long double>;

 public:
  template <std::signed_integral T>
  constexpr Scalar(T number) : value_(std::int64_t{number}) {}
  template <std::unsigned_integral T>
  constexpr Scalar(T number) : value_(std::uint64_t{number}) {}
  template <std::floating_point T>
  constexpr Scalar(T number) : value_(std::conditional_t<std::same_as<T, long double>, Widest, T>(number)) {}
  template <std::floating_point T>
  constexpr Scalar(std::complex<T> number) : value_(Widest(number)) {}
  Scalar(Float16 number) : value_(static_cast<float>(number)) {}
  Scalar(BFloat16 number) : value_(static_cast<float>(number)) {}

 private:
  friend struct detail::ScalarAccess;

  std::variant<std::int64_t, std::uint64_t, float, double, Widest> value_;
};

/// A type that converts to a `Scalar`.
template <class T>
concept Number = std::convertible_to<T, Scalar>;

OPX_API std::string to_string(const Scalar& scalar);
OPX_API std::ostream& operator<<(std::ostream& stream, const Scalar& scalar);

}  // namespace opx
