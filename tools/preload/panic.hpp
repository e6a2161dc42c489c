#pragma once

#include <string>

#include "check.hpp"
#include "totals.hpp"

namespace opx::preload {

/// Aborts, since nothing can be thrown through C, unless OPX_PANIC is `log`. `item` is the place of a
/// product in its batch.
void panic_if_found(const Site& site, const Call& call, PanicCheck& check, Index item = -1);

/// Returns "" if there was no panic.
std::string panic_summary(const Totals& totals);

}  // namespace opx::preload
