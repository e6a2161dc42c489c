#pragma once

#include "executioner/call.hpp"

namespace opx {

/// Runs one of the six comparisons when an operand is text.
Array compare_text(const Call& call, const Array& out);

/// Returns x itself or, for text, a view of its references to its strings as numbers, which kernels can move.
Array as_movable(Array x);
/// Returns a copy of the strings that such references lead to. Their text arrays must still be alive.
Array text_from_references(const Array& references);

}  // namespace opx
