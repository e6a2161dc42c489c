#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace opx::layers {
#include "backends/formulas/layers.inc"
}  // namespace opx::layers
