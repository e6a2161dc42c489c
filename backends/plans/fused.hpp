#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/backend.hpp"

namespace opx {

/// An array that a pass reads or writes. The pass's nth element is at the loop's nth step, by `x_slot`'s
/// strides.
struct FusedArray {
  View view;
  Loop loop;
};

/// A value that a pass has for each element: an input, or a step's result rounded to its dtype.
struct FusedValue {
  enum class Kind : std::uint8_t { array, number, formula, cast };

  Kind kind = Kind::array;
  DType dtype = DType::f32;
  /// The index in the plan's `arrays`.
  std::size_t array = 0;
  Constant number{};
  /// A step's operands are earlier values, in the order of a `MapPlan`'s slots.
  std::vector<std::size_t> operands{};
  FormulaId formula = 0;
  Parameters parameters{};
};

/// A chain of maps in one pass. The last value is a step's, and is written to z or else reduced.
struct FusedPlan {
  std::vector<FusedArray> arrays;
  std::vector<FusedValue> values;
  /// The number of elements in the pass, which isn't 0.
  std::int64_t size = 0;
  /// An input array may be exactly z, with z's dtype, unless `non_finite_flag` is set. No other array
  /// overlaps z.
  FusedArray z;
  /// An optional final reduction, which replaces z. Its x has no buffer: offsets count elements of the pass.
  const ReducePlan* closing = nullptr;
  /// An i64, if it has a buffer. It becomes 1 if a step may have given a NaN or Inf, and else 0.
  View non_finite_flag;

  [[nodiscard]] bool checks_results() const { return non_finite_flag.buffer != nullptr; }
  [[nodiscard]] std::array<const View*, 2> written() const {
    return {closing != nullptr ? &closing->z : &z.view, &non_finite_flag};
  }
};

OPX_DRIVERS(FusedPlan);

}  // namespace opx
