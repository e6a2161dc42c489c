#pragma once

#include <cstddef>
#include <memory>

#include "array/spare_headers.hpp"
#include "executioner/device/devices.hpp"

namespace opx {

inline bool in_workspace() { return SpareHeaders::current != nullptr; }

/// From the thread's current workspace. It throws as `new_buffer` does.
std::shared_ptr<Buffer> workspace_buffer(std::size_t bytes, Device device, const Site& site, Take take);

}  // namespace opx
