#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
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
  enum class Kind : std::uint8_t { array, number, formula, cast, reduction };

  Kind kind = Kind::array;
  DType dtype = DType::f32;
  /// The index in the plan's `arrays` or, for a reduction, in its `row_reductions`.
  std::size_t array = 0;
  Constant number{};
  /// A step's operands are earlier values, in the order of a `MapPlan`'s slots.
  std::vector<std::size_t> operands{};
  FormulaId formula = 0;
  Parameters parameters{};
  /// There is one value for each row, and the loop of its array steps from row to row.
  bool per_row = false;
};

struct FusedResult {
  /// The index in the plan's `values`.
  std::size_t value = 0;
  FusedArray z;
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

  // A GPU takes one result, and no reduction but the closing one. A CPU's pass with no `closing` may have
  // more.

  /// The pass's elements lie in rows of this many.
  std::int64_t row_length = 1;
  /// Each reduces all the rows of a dense array to a dense array. The views have no buffers.
  std::vector<ReducePlan> row_reductions;
  /// These steps are written too. What holds for z holds for each, and they don't overlap each other or z.
  std::vector<FusedResult> more_results;

  /// A back end may keep here what it has compiled, for later runs of this object. Only the views, loops,
  /// numbers and parameters change between runs, and one thread makes them all.
  mutable std::shared_ptr<void> compiled;

  [[nodiscard]] bool checks_results() const { return non_finite_flag.buffer != nullptr; }
  [[nodiscard]] std::array<const View*, 2> written() const {
    return {closing != nullptr ? &closing->z : &z.view, &non_finite_flag};
  }
};

OPX_DRIVERS(FusedPlan);

}  // namespace opx
