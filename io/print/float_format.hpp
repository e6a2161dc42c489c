#pragma once

#include <complex>
#include <cstddef>
#include <functional>
#include <string>

#include "opx/dtype.hpp"

namespace opx::io {

// These need the default floating-point mode.

/// Writes an array's floats as NumPy does: in one notation and one width, with their points in line.
class FloatFormat {
 public:
  using Visitor = std::function<void(double)>;

  /// `for_each_value` shows its visitor every value that will be written. `always_signed` is for imaginary
  /// parts.
  FloatFormat(DType dtype, const std::function<void(const Visitor&)>& for_each_value,
              bool always_signed = false);

  std::string operator()(double value) const;

 private:
  [[nodiscard]] std::string with_sign(const std::string& text) const;

  DType dtype_;
  bool always_signed_;
  bool scientific_ = false;
  std::size_t fraction_width_ = 0;
  std::size_t exponent_digits_ = 0;
  std::size_t width_ = 0;
};

/// Formats a scalar as NumPy does, with all the digits that it needs.
std::string format_lone_float(double value, DType dtype);
/// Formats a complex scalar in the same way. `dtype` is the dtype of one part.
std::string format_lone_complex(std::complex<double> value, DType dtype);

}  // namespace opx::io
