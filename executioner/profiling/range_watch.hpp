#pragma once

#include "executioner/profiling/observer.hpp"

namespace opx {

/// Tells the profiler the magnitudes in the op's result. That takes further passes, and on a GPU a wait.
void watch_range(const Observation& observation);

}  // namespace opx
