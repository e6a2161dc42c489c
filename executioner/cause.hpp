#pragma once

#include <string>

#include "backends/findings.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {

/// The likeliest reason that the op made this element, as in "0 / 0". It isn't inherited. Empty for a host's
/// op.
std::string likely_cause(const Observation& observation, const BadElement& element);

}  // namespace opx
