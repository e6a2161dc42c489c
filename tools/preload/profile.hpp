#pragma once

// These functions keep this process's counts, and write the file that `opx run` reads them from.

#include "totals.hpp"

namespace opx::preload {

/// Says whether this thread is in a wrapped call.
void set_in_call(bool is_in_call);
bool another_thread_is_in_call();

// The thread is in a wrapped call when it calls these two.

/// Counts a call that is about to run, if it needn't be timed, and says whether it did.
bool record_untimed_call(const SeenCall& call);
void record_call(const SeenCall& call, Index ticks, Index end_tick);

/// Returns whether this is the site's first panic.
bool record_panic(const PanicRecord& panic);

/// Writes the report for the last time.
void finish_profile();

}  // namespace opx::preload
