#pragma once

#include <string>

#include "judge.hpp"
#include "totals.hpp"

namespace opx::preload {

/// Aborts, since nothing can be thrown through C, unless OPX_PANIC is `log`.
void raise_panic(const Site& site, const Call& call, const Findings& findings);

/// Empty if there was none.
std::string panic_summary(const Totals& totals);

}  // namespace opx::preload
