#pragma once

namespace opx {

/// The cores that this process may use, by its affinity and its container's CPU quota.
int usable_cores();

}  // namespace opx
