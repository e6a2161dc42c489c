#pragma once

// What a report measures by running ops: the price of each flagged layout, and the speed of memory.

#include "opx/config.hpp"
#include "profiler/totals.hpp"

namespace opx {

/// Fills in the prices and peaks, and keeps them for later reports. The caller holds the lock of reports.
/// `mode` is that of the report. Without `on_gpus`, a GPU's sites get only what was measured before.
void measure(profiler::Totals& totals, Mode mode, bool on_gpus);

}  // namespace opx
