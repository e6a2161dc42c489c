#include "io/print/float_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "array/elements/convert.hpp"
#include "io/decimal.hpp"

namespace opx::io {
namespace {

/// The most digits after the point.
constexpr int precision = 8;
constexpr double least_positional = 1e-4;

/// The text on each side of the point, and the power of ten.
struct Parts {
  std::string whole;
  std::string fraction;
  int exponent = 0;
};

/// From here up, positional notation would show digits that the dtype doesn't hold.
double positional_limit(DType dtype) {
  switch (dtype) {
    case DType::bf16: return 1e2;
    case DType::f16: return 1e3;
    case DType::f32: return 1e6;
    default: return 1e16;
  }
}

std::string sign_of(double value) { return std::signbit(value) ? "-" : ""; }

std::string non_finite_text(double value) { return std::isnan(value) ? "nan" : sign_of(value) + "inf"; }

std::string without_trailing_zeros(std::string digits) {
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

Parts scientific_parts(double value, const Decimal& decimal) {
  return {sign_of(value) + decimal.digits.front(), decimal.digits.substr(1), decimal.exponent};
}

Parts positional_parts(double value, const Decimal& decimal) {
  std::string digits =
      std::string(static_cast<std::size_t>(std::max(-decimal.exponent, 0)), '0') + decimal.digits;
  const std::size_t point = static_cast<std::size_t>(std::max(decimal.exponent, 0)) + 1;
  digits.resize(std::max(digits.size(), point), '0');
  return {sign_of(value) + digits.substr(0, point), digits.substr(point)};
}

/// Returns the shortest digits, rounded to `precision` if there are more.
Parts limited_parts(double value, DType dtype, bool scientific) {
  const Decimal shortest = shortest_decimal(std::abs(value), dtype);
  Parts parts = scientific ? scientific_parts(value, shortest) : positional_parts(value, shortest);
  if (parts.fraction.size() <= precision) return parts;
  const int count = precision + 1 + (scientific ? 0 : shortest.exponent);
  const Decimal rounded = rounded_decimal(std::abs(value), dtype, count);
  parts = scientific ? scientific_parts(value, rounded) : positional_parts(value, rounded);
  parts.fraction = without_trailing_zeros(parts.fraction);
  return parts;
}

std::string exponent_text(int exponent, std::size_t digits) {
  return fmt::format("e{}{:0{}}", exponent < 0 ? '-' : '+', std::abs(exponent), digits);
}

}  // namespace

FloatFormat::FloatFormat(DType dtype, const std::function<void(const Visitor&)>& for_each_value,
                         bool always_signed)
    : dtype_(dtype), always_signed_(always_signed) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  for_each_value([&](double value) {
    if (!std::isfinite(value) || value == 0) return;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  });
  // NumPy makes these comparisons in the array's own dtype.
  scientific_ = greatest >= std::min(positional_limit(dtype), 1e8) ||
                least < rounded_to(least_positional, dtype) || rounded_to(greatest / least, dtype) > 1e3;

  std::size_t whole_width = 0;
  for_each_value([&](double value) {
    if (!std::isfinite(value)) {
      width_ = std::max(width_, with_sign(non_finite_text(value)).size());
      return;
    }
    const Parts parts = limited_parts(value, dtype, scientific_);
    whole_width = std::max(whole_width, with_sign(parts.whole).size());
    fraction_width_ = std::max(fraction_width_, parts.fraction.size());
    exponent_digits_ = std::max<std::size_t>(exponent_digits_, std::abs(parts.exponent) < 100 ? 2 : 3);
  });
  const std::size_t exponent_width = scientific_ ? exponent_text(0, exponent_digits_).size() : 0;
  width_ = std::max(width_, whole_width + 1 + fraction_width_ + exponent_width);
}

std::string FloatFormat::operator()(double value) const {
  std::string text;
  if (!std::isfinite(value)) {
    text = non_finite_text(value);
  } else if (scientific_) {
    const int count = static_cast<int>(fraction_width_) + 1;
    const Parts parts = scientific_parts(value, rounded_decimal(std::abs(value), dtype_, count));
    text = parts.whole + '.' + parts.fraction + exponent_text(parts.exponent, exponent_digits_);
  } else {
    Parts parts = limited_parts(value, dtype_, false);
    parts.fraction.resize(fraction_width_, ' ');
    text = parts.whole + '.' + parts.fraction;
  }
  return fmt::format("{:>{}}", with_sign(text), width_);
}

std::string FloatFormat::with_sign(const std::string& text) const {
  return always_signed_ && !text.starts_with('-') ? '+' + text : text;
}

std::string format_lone_float(double value, DType dtype) {
  if (!std::isfinite(value)) return non_finite_text(value);
  const double magnitude = std::abs(value);
  const Decimal shortest = shortest_decimal(magnitude, dtype);
  if (magnitude == 0 || (magnitude >= least_positional && magnitude < positional_limit(dtype))) {
    const Parts parts = positional_parts(value, shortest);
    return parts.whole + '.' + (parts.fraction.empty() ? "0" : parts.fraction);
  }
  const Parts parts = scientific_parts(value, shortest);
  return parts.whole + (parts.fraction.empty() ? "" : ".") + parts.fraction +
         exponent_text(parts.exponent, 2);
}

std::string format_lone_complex(std::complex<double> value, DType dtype) {
  const auto part_text = [dtype](double part) {
    std::string text = format_lone_float(part, dtype);
    if (text.ends_with(".0")) text.resize(text.size() - 2);
    return text;
  };
  const std::string real = part_text(value.real());
  const std::string imaginary = part_text(value.imag());
  if (real == "0") return imaginary + 'j';
  return fmt::format("({}{}{}j)", real, imaginary.starts_with('-') ? "" : "+", imaginary);
}

}  // namespace opx::io
