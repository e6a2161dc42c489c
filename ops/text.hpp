#pragma once

#include "executioner/call.hpp"

namespace opx {

/// For a call of one of the six comparisons, with text for an operand.
Array compare_text(const Call& call, const Array& out);

}  // namespace opx
