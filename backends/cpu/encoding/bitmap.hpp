#pragma once

#include <cstdint>

#include "backends/plans/encoding.hpp"

namespace opx::cpu {

/// Encodes or decodes `count` whole groups of elements, and as many words. Gives the number of elements that
/// encoding took from.
std::int64_t run_bitmap(const EncodingPlan& plan, void* x, std::uint32_t* words, std::int64_t count);

}  // namespace opx::cpu
