#pragma once

// This compiles the reduction formulas for the CPU, on numbers whose range has no practical limit.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace opx::extended {

// `Extended` lacks this part of the formulas' vocabulary.

template <class V>
using Lane = V;

template <class V>
V constant(double value) {
  return V(value);
}

template <class V>
V select(bool holds, V yes, V no) {
  return holds ? yes : no;
}

inline bool both(bool left, bool right) { return left && right; }
inline bool invert(bool holds) { return !holds; }

// clang-format off
#include "backends/formulas/traits.inc"
#include "backends/formulas/elementwise/complex.inc"
#include "backends/formulas/reduce/reductions.inc"
#include "backends/formulas/reduce/summations.inc"
#include "backends/formulas/reduce/extended.inc"
// clang-format on

using Real = Extended<double>;

}  // namespace opx::extended
