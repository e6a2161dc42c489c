#pragma once

#include <atomic>

#include "executioner/profiling/observer.hpp"

namespace opx {

inline constinit std::atomic<bool> has_listeners{false};

void tell_listeners(const Observation& observation);
void drop_listeners();

}  // namespace opx
