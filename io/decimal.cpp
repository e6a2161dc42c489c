#include "io/decimal.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <cstddef>
#include <string>

#include "array/elements/convert.hpp"

namespace opx::io {
namespace {

template <class T>
T parsed(const std::string& text) {
  T value = 0;
  fast_float::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

double read_back(const Decimal& decimal, DType dtype) {
  const std::string text = fmt::format("0.{}e{}", decimal.digits, decimal.exponent + 1);
  // Through a double, a few decimals would round twice and reach the wrong float.
  return dtype == DType::f32 ? parsed<float>(text) : rounded_to(parsed<double>(text), dtype);
}

Decimal nearest_decimal(double magnitude, int count) {
  const std::string text = fmt::format("{:.{}e}", magnitude, count - 1);
  const std::size_t exponent_mark = text.find('e');
  Decimal decimal{text.substr(0, exponent_mark), std::stoi(text.substr(exponent_mark + 1))};
  std::erase(decimal.digits, '.');
  return decimal;
}

Decimal next_up(const Decimal& decimal) {
  std::string digits = std::to_string(std::stoull(decimal.digits) + 1);
  const bool carried = digits.size() > decimal.digits.size();
  digits.resize(decimal.digits.size());
  return {digits, decimal.exponent + (carried ? 1 : 0)};
}

}  // namespace

Decimal shortest_decimal(double magnitude, DType dtype) {
  // No library does this for 16-bit floats, and a printout has few enough elements to search for each.
  constexpr int enough_for_f64 = 17;
  for (int count = 1; count < enough_for_f64; ++count) {
    Decimal decimal = rounded_decimal(magnitude, dtype, count);
    if (read_back(decimal, dtype) == magnitude) return decimal;
  }
  return nearest_decimal(magnitude, enough_for_f64);
}

Decimal rounded_decimal(double magnitude, DType dtype, int count) {
  Decimal nearest = nearest_decimal(magnitude, count);
  if (read_back(nearest, dtype) >= magnitude) return nearest;
  // Above a power of two, floats lie twice as far apart as below it, so the farther decimal may be the one.
  const Decimal above = next_up(nearest);
  return read_back(above, dtype) == magnitude ? above : nearest;
}

}  // namespace opx::io
