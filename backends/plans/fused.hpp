#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/plans/plan.hpp"

namespace opx {

/// An array that a pass reads or writes. The pass's nth element is at the loop's nth step, by `x_slot`'s
/// strides.
struct FusedArray {
  View view;
  Loop loop;
};

/// What a pass has for each element: something read, or a step's result, rounded to its dtype.
struct FusedValue {
  enum class Kind : std::uint8_t { array, number, formula, cast };

  Kind kind = Kind::array;
  DType dtype = DType::f32;
  /// Its place among the plan's arrays.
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
  /// The elements of the pass; not 0.
  std::int64_t size = 0;
  /// An array may be exactly z, and have its dtype, unless there is an alarm. No other overlaps it.
  FusedArray z;
  /// Its x has no buffer: an offset there is an element of the pass. With it, the z above isn't used.
  const ReducePlan* closing = nullptr;
  /// An i64, if it has a buffer. It becomes 1 if a step may have given a NaN or Inf, and else 0.
  View alarm;

  [[nodiscard]] bool has_alarm() const { return alarm.buffer != nullptr; }
  [[nodiscard]] std::array<const View*, 2> written() const {
    return {closing != nullptr ? &closing->z : &z.view, &alarm};
  }
};

}  // namespace opx
