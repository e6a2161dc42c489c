#pragma once

#include <string>

#include "opx/dtype.hpp"

namespace opx::io {

/// The number d.ddd times 10 to the `exponent`.
struct Decimal {
  std::string digits;
  int exponent = 0;
};

// In both, `magnitude` is a finite value of the float `dtype`, with no sign. They need the default
// floating-point mode.

/// The fewest digits that tell it from the dtype's other values.
Decimal shortest_decimal(double magnitude, DType dtype);

/// Exactly `count` digits: the nearest, unless only the next ones up still identify the value.
Decimal rounded_decimal(double magnitude, DType dtype, int count);

}  // namespace opx::io
