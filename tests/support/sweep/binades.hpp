#pragma once

#include <cmath>

#include "support/sweep/sweep.hpp"

namespace opx::test {

/// Draws an exponent from the least subnormal's to the greatest, over `degree`. Most are near an end or 0.
inline int any_exponent(Trial& trial, int degree = 1) {
  const Format& format = format_of(part_of(trial.dtype));
  const int least = format.min_exponent - format.digits + 1;
  const int greatest = 1 - format.min_exponent;
  const auto between = [&](int low, int high) { return static_cast<int>(trial.between(low, high)); };
  switch (trial.below(4)) {
    case 0: return between(least, format.min_exponent + 3) / degree;
    case 1: return greatest / degree - between(0, 5);
    case 2: return between(-6, 6);
    default: return between(least, greatest) / degree;
  }
}

/// Draws finite, nonzero values of either sign and any exponent.
inline Tensor from_all_binades(Trial& trial, std::int64_t count) {
  const DType part = part_of(trial.dtype);
  const auto draw = [&] {
    const Real digits = 1 + std::ldexp(static_cast<Real>(trial.bits()), -64);
    const Real size = std::ldexp(digits, any_exponent(trial));
    return round_to(part, std::min(size, format_of(part).highest)) * (trial.coin() ? 1 : -1);
  };
  Tensor tensor{trial.dtype, {count}};
  for (std::int64_t i = 0; i < count; ++i) {
    const Real real = draw();
    tensor.values.emplace_back(real, part == trial.dtype ? 0 : draw());
  }
  return tensor;
}

}  // namespace opx::test
