#pragma once

#include "executioner/op.hpp"
#include "profiler/shadow_rows.hpp"

namespace opx::shadow {

struct CallSite : profiler::ShadowSite {
  /// The thread has made many such calls, and this isn't one of those that are sampled.
  bool is_routine = false;
};

/// Returns the row of the call that this thread is making. Each thread remembers the rows that it has met,
/// since to look one up by its caller takes several times as long as a small op.
CallSite site_of(const Op& op, const Site& site, DType dtype);

}  // namespace opx::shadow
