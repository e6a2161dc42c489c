#pragma once

#include <cstddef>
#include <type_traits>

#include "array/dtypes.hpp"

/// The elementwise formulas with no vocabulary: here they only name themselves and say what they take.
namespace opx::formulas {
#include "backends/formulas/traits.inc"
// The lists come after their traits.
#include "backends/formulas/pairwise.inc"
#include "backends/formulas/transforms.inc"
}  // namespace opx::formulas

namespace opx {

/// A formula's place in `Transforms` or `Pairwise`. Each back end keeps its kernels in that order.
using FormulaId = std::size_t;

template <class Formula, class... Listed>
consteval FormulaId formula_id(formulas::FormulaList<Listed...> /*list*/) {
  static_assert((std::is_same_v<Formula, Listed> || ...),
                "Add the formula to the list at the end of its file.");
  FormulaId place = 0;
  static_cast<void>(((std::is_same_v<Formula, Listed> || (++place, false)) || ...));
  return place;
}

template <class Formula>
inline constexpr DTypeSet formula_dtypes = Formula::takes_bool       ? dtypes::storable
                                           : Formula::takes_integers ? dtypes::numbers
                                                                     : dtypes::floats;

}  // namespace opx
