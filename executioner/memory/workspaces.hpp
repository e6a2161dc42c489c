#pragma once

// Workspaces belong to the executioner, since their blocks come from either back end. An array holds both its
// block and its cycle, so a late use is an error and never a read of freed memory.

#include <cstddef>
#include <memory>

#include "array/spare_headers.hpp"
#include "executioner/device/devices.hpp"

namespace opx {

inline bool in_workspace() { return SpareHeaders::current != nullptr; }

/// Allocates from the thread's current workspace. It throws as `new_buffer` does.
std::shared_ptr<Buffer> workspace_buffer(std::size_t bytes, Device device, const Site& site, Take take);

/// Call it before giving the program a pointer into a buffer. A late use of a pointer can't be refused, so a
/// workspace then leaves those bytes alone for as long as the buffer exists. Any thread may call it.
void pin_in_workspace(const std::shared_ptr<Buffer>& buffer);

}  // namespace opx
