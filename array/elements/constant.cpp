#include "array/elements/constant.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <ostream>
#include <utility>

#include "array/elements/convert.hpp"
#include "support/process/float_mode.hpp"

namespace opx {

namespace {

template <class To, class From>
bool holds(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From>) {
    return value == std::trunc(value) && value >= static_cast<From>(Limits::min()) &&
           value < std::ldexp(From{1}, Limits::digits);
  } else {
    return std::cmp_greater_equal(value, +Limits::min()) && std::cmp_less_equal(value, +Limits::max());
  }
}

template <class From>
std::optional<Constant> number_to_constant(From value, DType dtype) {
  return visit_dtype(dtype, [value]<class To>(To /*type*/) -> std::optional<Constant> {
    if constexpr (std::is_integral_v<To>) {
      if (!holds<To>(value)) return std::nullopt;
    }
    return Constant::of(convert<To>(value));
  });
}

// This isn't inlined, so that its arithmetic stays between its caller's changes of mode.
[[gnu::noinline]] std::optional<Constant> widest_to_constant(const std::complex<long double>& value,
                                                             DType dtype) {
  if (dtype == DType::c64) return Constant::of(convert<std::complex<float>>(value.real(), value.imag()));
  if (dtype == DType::c128) return Constant::of(convert<std::complex<double>>(value.real(), value.imag()));
  if (value.imag() != 0) return std::nullopt;
  return number_to_constant<long double>(value.real(), dtype);
}

std::optional<Constant> number_to_constant(const std::complex<long double>& value, DType dtype) {
  const DefaultLongDoubleMode float_mode;
  return widest_to_constant(value, dtype);
}

template <class T>
std::string number_text(T value) {
  if constexpr (Half<T>) {
    return number_text(widen(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(value) ? "nan" : fmt::to_string(value);  // A NaN's sign means nothing.
  } else {
    return fmt::to_string(value);
  }
}

template <class T>
std::string number_text(std::complex<T> value) {
  if (value.imag() == 0) return number_text(value.real());
  return fmt::format("({}{}{}i)", number_text(value.real()), value.imag() < 0 ? "" : "+",
                     number_text(value.imag()));
}

}  // namespace

std::optional<Constant> to_constant(const Scalar& scalar, DType dtype) {
  return std::visit([dtype](auto value) { return number_to_constant(value, dtype); },
                    detail::ScalarAccess::value(scalar));
}

bool is_finite(const Scalar& scalar) {
  return std::visit(
      [](auto value) { return std::isfinite(std::real(value)) && std::isfinite(std::imag(value)); },
      detail::ScalarAccess::value(scalar));
}

std::string to_string(Constant constant, DType dtype) {
  return visit_dtype(dtype, [constant]<class T>(T /*type*/) { return number_text(constant.as<T>()); });
}

std::string to_string(const Scalar& scalar) {
  return std::visit([](auto value) { return number_text(value); }, detail::ScalarAccess::value(scalar));
}

std::ostream& operator<<(std::ostream& stream, const Scalar& scalar) { return stream << to_string(scalar); }

}  // namespace opx
