#pragma once

// The counts of this process, and the file that `opx run` reads them from.

#include "totals.hpp"

namespace opx::preload {

/// By the machine's steady clock.
Index now_ns();

void record_call(const Site& site, const Call& call, Index start_ns, Index end_ns);
/// Tells whether it is the site's first.
bool record_panic(const Site& site, const PanicRecord& panic);
/// Writes the report for the last time.
void finish_profile();

}  // namespace opx::preload
