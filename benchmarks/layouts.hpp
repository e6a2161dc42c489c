#pragma once

// These functions check that a report's `lost_ns` is what fixing the layout really saves.

#include <vector>

#include "race.hpp"

namespace bench {

/// Returns the op on a flagged layout, which is profiled, and then on the fixed one. For `exp` and `sum`, the
/// flagged operand is a stepped view.
std::vector<Contender> flagged_and_mended(const Problem& problem);

/// Returns each round's gap between the reported loss and the real saving, over the flagged call's time.
Series error_of_price(const std::vector<Series>& times);

}  // namespace bench
