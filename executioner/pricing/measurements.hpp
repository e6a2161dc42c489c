#pragma once

// What a report measures by running ops: the price of each flagged layout, and the speed of memory.

#include "opx/config.hpp"
#include "profiler/totals.hpp"

namespace opx {

struct Allowance {
  /// The report's.
  Mode mode;
  /// If not, a GPU's sites get only what was measured before.
  bool on_gpus;
  /// The host is at work, and didn't ask for this report now: it is to take little memory.
  bool sparing;
};

/// Fills in the prices and peaks, and keeps them for later reports. One thread at a time may call it.
void measure(profiler::Totals& totals, const Allowance& allowance);

}  // namespace opx
