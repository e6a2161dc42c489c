#pragma once

#include "executioner/call.hpp"
#include "opx/order.hpp"

namespace opx {

/// Returns a row that replaces its namesake when the operands are text. It isn't in the op table.
consteval Op for_text(Op op) {
  op.dtypes = {DType::utf8};
  op.sharding = Sharding::refused;
  return op;
}

/// Runs one of the six comparisons when an operand is text.
Array compare_text(const Call& call, const Array& out);

/// Runs `unique_all` on the call's operand, which is text. The numbers are on the default device.
UniqueAll distinct_text(const Call& call);

/// Returns x itself or, for text, a view of its references to its strings as numbers, which kernels can move.
Array as_movable(Array x);
/// Returns a copy of the strings that such references lead to. Their text arrays must still be alive.
Array text_from_references(const Array& references);

}  // namespace opx
