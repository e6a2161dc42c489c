#pragma once

#include "profiler/record.hpp"

namespace opx::profiler {

/// The usual count of one call's additions and multiplications, a complex call's being four times a real
/// one's. 0 for a routine that iterates, only compares or moves, or has no sizes.
double flops_of(const BlasCall& call);

}  // namespace opx::profiler
