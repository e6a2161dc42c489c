#pragma once

#include <string>

#include "opx/dtype.hpp"

namespace opx::io {

/// The number d.ddd times 10 to the `exponent`.
struct Decimal {
  std::string digits;
  int exponent = 0;
};

// In both functions, `magnitude` is a finite, non-negative value of the float `dtype`. The caller must have
// set the default floating-point mode.

/// Returns the fewest digits that distinguish the value from the dtype's other values.
Decimal shortest_decimal(double magnitude, DType dtype);

/// Returns the nearest decimal of `count` digits, or the next one up if only that reads back as the value.
Decimal rounded_decimal(double magnitude, DType dtype, int count);

}  // namespace opx::io
