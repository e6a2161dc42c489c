#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <variant>

#include "opx/dtype.hpp"
#include "opx/export.hpp"

namespace opx {

/// Any C++ number, held exactly until an op gives it the array's dtype.
class Scalar {
 public:
  using Value =
      std::variant<std::int64_t, std::uint64_t, float, double, long double, std::complex<long double>>;

  template <std::signed_integral T>
  constexpr Scalar(T number) : value_(std::int64_t{number}) {}
  template <std::unsigned_integral T>
  constexpr Scalar(T number) : value_(std::uint64_t{number}) {}
  template <std::floating_point T>
  constexpr Scalar(T number) : value_(number) {}
  template <std::floating_point T>
  constexpr Scalar(std::complex<T> number) : value_(std::complex<long double>(number)) {}
  Scalar(Float16 number) : value_(static_cast<float>(number)) {}
  Scalar(BFloat16 number) : value_(static_cast<float>(number)) {}

  [[nodiscard]] constexpr const Value& value() const { return value_; }

 private:
  Value value_;
};

/// What converts to a `Scalar`.
template <class T>
concept Number = std::convertible_to<T, Scalar>;

OPX_API std::string to_string(const Scalar& scalar);
OPX_API std::ostream& operator<<(std::ostream& stream, const Scalar& scalar);

}  // namespace opx
