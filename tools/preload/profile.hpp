#pragma once

// These functions keep this process's counts, and write the file that `opx run` reads them from.

#include "totals.hpp"

namespace opx::preload {

/// Reads the machine's steady clock.
Index now_ns();

void record_call(const Site& site, const Call& call, Index start_ns, Index end_ns);
/// Returns whether this is the site's first panic.
bool record_panic(const PanicRecord& panic);

/// Writes the report for the last time.
void finish_profile();

}  // namespace opx::preload
