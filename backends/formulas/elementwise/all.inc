// This file must be included after traits.inc and complex.inc.

// clang-format off
#include "backends/formulas/elementwise/unbounded.inc"
#include "backends/formulas/elementwise/complex_math.inc"
#include "backends/formulas/elementwise/arithmetic.inc"
#include "backends/formulas/elementwise/gamma.inc"
#include "backends/formulas/elementwise/math.inc"
#include "backends/formulas/elementwise/neural.inc"
#include "backends/formulas/elementwise/comparison.inc"
#include "backends/formulas/elementwise/logic.inc"
#include "backends/formulas/elementwise/selection.inc"
// clang-format on

using Families = FormulaList<Arithmetic, Math, Neural, Comparisons, Logic, Selections>;

/// A formula's id is its place in its family, plus this much for each earlier family.
inline constexpr int family_capacity = 64;
