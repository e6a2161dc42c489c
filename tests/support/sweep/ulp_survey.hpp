#pragma once

// A survey looks for the worst error of an elementwise op against its formula.

#include <cstdint>
#include <string>

#include "ops/elementwise/formulas.hpp"

namespace opx::test::elementwise {

struct Survey {
  /// The worst error, in ULP of the true result. It is infinite for a NaN or an Inf where none belongs.
  Real worst_ulps = 0;
  Real worst_x = 0;
  Real worst_y = 0;
  /// A description of the first result outside the formula's tolerance, or empty if there is none.
  std::string fault{};

  void merge(const Survey& other);
};

/// Returns the ops from floats to floats that have one operand, and the C functions that have two.
std::vector<const Formula*> surveyed_formulas();

/// Surveys seeded inputs from every exponent, the usual ranges and the hard spots. `dtype` is f32 or f64.
Survey survey_samples(const Formula& formula, DType dtype, std::int64_t count, std::uint64_t seed);
/// Surveys the 65536 values of f32 that have these upper bits.
Survey survey_every_f32(const Formula& formula, std::uint32_t upper_bits);

}  // namespace opx::test::elementwise
