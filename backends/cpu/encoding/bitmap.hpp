#pragma once

#include <cstdint>

#include "backends/plans/encoding.hpp"

namespace opx::cpu {

/// Encodes or decodes `count` whole groups of elements, one word for each. Returns the number of elements
/// from which encoding subtracted a step.
std::int64_t run_bitmap(const EncodingPlan& plan, void* x, std::uint32_t* words, std::int64_t count);

}  // namespace opx::cpu
