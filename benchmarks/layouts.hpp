#pragma once

// Whether a report's `lost_ns` is what mending the layout really saves.

#include <vector>

#include "race.hpp"

namespace bench {

/// The op on a flagged layout, which is profiled, and then on the mended one. Stepped views stand in for the
/// operands of `exp` and `sum`.
std::vector<Contender> flagged_and_mended(const Problem& problem);

/// For each round: how far the profile's loss for a call is from the saving, over the flagged call's time.
Series error_of_price(const std::vector<Series>& times);

}  // namespace bench
