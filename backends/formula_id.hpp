#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/plans/plan.hpp"

/// The formulas are included here without their vocabulary, only for their names and traits.
namespace opx::formulas {
template <class V>
using Lane = V;
// clang-format off
#include "backends/formulas/traits.inc"
#include "backends/formulas/elementwise/complex.inc"
#include "backends/formulas/elementwise/all.inc"
#include "backends/formulas/reduce/summations.inc"
// clang-format on
}  // namespace opx::formulas

namespace opx {

/// Returns the formula's position in the list, or -1.
template <class Formula, class... Listed>
consteval int place_in(formulas::FormulaList<Listed...> /*list*/) {
  int place = 0;
  return ((std::is_same_v<Formula, Listed> || (++place, false)) || ...) ? place : -1;
}

template <class Formula, class... Families>
consteval int place_among(formulas::FormulaList<Families...> /*families*/) {
  int first = 0;
  for (const int place : {place_in<Formula>(Families())...}) {
    if (place >= 0) return place < formulas::family_capacity ? first + place : -1;
    first += formulas::family_capacity;
  }
  return -1;
}

/// The id of an elementwise formula or of a summation.
template <class Formula>
inline constexpr FormulaId formula_id = [] {
  constexpr int summation = place_in<Formula>(formulas::Summations());
  constexpr int place = summation >= 0 ? summation : place_among<Formula>(formulas::Families());
  static_assert(place >= 0, "Add the formula to the list at the end of its file, which holds 64.");
  return place;
}();

template <class Formula>
inline constexpr DTypeSet formula_dtypes =
    (Formula::has(formulas::floats) ? dtypes::floats : DTypeSet()) |
    (Formula::has(formulas::integers) ? dtypes::integers : DTypeSet()) |
    (Formula::has(formulas::bools) ? DTypeSet{DType::boolean} : DTypeSet()) |
    (Formula::has(formulas::complexes) ? dtypes::complexes : DTypeSet());

template <class Formula>
constexpr Mapping mapping_of(const Parameters* parameters = nullptr) {
  return {.kind = MapKind::formula,
          .inputs = Formula::inputs,
          .formula = formula_id<Formula>,
          .parameters = parameters};
}

}  // namespace opx
