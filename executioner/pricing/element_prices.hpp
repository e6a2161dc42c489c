#pragma once

// The price of reading elements one by one is what `to_vector` would save.

#include "executioner/pricing/savings.hpp"
#include "profiler/totals.hpp"

namespace opx::pricing {

/// Whether some site has read enough single elements to be priced.
bool has_element_loops(const profiler::Totals& totals, const Budget& budget);

/// Fills in those sites' `lost_ns`. If the budget is spent, it uses only what earlier reports measured.
void price_element_loops(profiler::Totals& totals, const Budget& budget);

}  // namespace opx::pricing
