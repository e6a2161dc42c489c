#pragma once

#include <string>

#include "check.hpp"
#include "totals.hpp"

namespace opx::preload {

/// Aborts, since nothing can be thrown through C, unless OPX_PANIC is `log`.
void raise_panic(const Site& site, const Call& call, const RoutineFindings& findings);

/// Returns "" if there was no panic.
std::string panic_summary(const Totals& totals);

}  // namespace opx::preload
