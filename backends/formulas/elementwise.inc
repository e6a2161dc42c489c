// The elementwise formulas, which come after traits.inc and complex.inc.

// clang-format off
#include "backends/formulas/arithmetic.inc"
#include "backends/formulas/gamma.inc"
#include "backends/formulas/math.inc"
#include "backends/formulas/neural.inc"
#include "backends/formulas/comparison.inc"
#include "backends/formulas/logic.inc"
#include "backends/formulas/selection.inc"
// clang-format on

using Families = FormulaList<Arithmetic, Math, Neural, Comparisons, Logic, Selections>;

/// A formula's id is its place in its family, plus so much for each family before that.
inline constexpr int family_capacity = 64;
