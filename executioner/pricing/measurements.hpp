#pragma once

// A report runs ops to measure the price of each piece of advice, and the speed of memory.

#include "opx/config.hpp"
#include "profiler/totals.hpp"

namespace opx {

/// How much a report may measure.
enum class Effort : std::uint8_t {
  none,     ///< A signal's handler is waiting for the report.
  sparing,  ///< The program is at work, and didn't ask for this report now, so it must take little memory.
  full,
};

struct Allowance {
  /// The mode of the report.
  Mode mode;
  /// If this is false, a GPU's sites get only what was measured before.
  bool on_gpus;
  Effort effort;
};

/// Fills in the prices and peaks, and keeps them for later reports. One thread at a time may call it.
void measure(profiler::Totals& totals, const Allowance& allowance);

}  // namespace opx
