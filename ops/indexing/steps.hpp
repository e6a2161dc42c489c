#pragma once

// The ops that pick, place or reorder elements share these steps.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "backends/plans/scatter_add.hpp"
#include "executioner/movement.hpp"

namespace opx {

/// Completes the row of an op that moves elements without changing them.
consteval Op moving(Op op, DTypeSet taken = dtypes::storable) {
  op.op_class = OpClass::copy;
  op.dtypes = taken;
  op.panics = Panics::never;
  return op;
}

/// Returns `shape` with `inserted` in place of the `count` axes that start at `axis`.
Dims spliced(const Dims& shape, std::size_t axis, std::size_t count, const Dims& inserted);

/// Returns the text of element `position` of the integers that `as_indices` made from `given`.
std::string index_text(Execution& execution, const Array& given, const Array& indices, std::int64_t position);

/// Refuses an index that is out of range for the op's first operand, or for that axis of it. Returns the
/// indices, which are resident, as contiguous i64.
Array checked_indices(Execution& execution, const Array& given, std::int64_t extent,
                      std::optional<std::size_t> axis);

/// `values` has z's shape, but for one slice along `axis` for each of the indices. It isn't empty.
ScatterAddPlan plan_scatter_add(const Array& values, std::size_t axis, const Array& indices, const Array& z);

}  // namespace opx
