#pragma once

// Masked data is full of Infs that nobody wants to hear of. This check recognises them a vector at a time.

#include <cstdint>
#include <optional>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/findings.hpp"

namespace opx::cpu {

/// The size of the pieces that are computed and then checked, which is small enough to stay in L1. Checking
/// one piece prefetches the next.
inline constexpr std::int64_t masked_piece_bytes = 4096;

/// Whether the Infs that this operand hands on go unreported.
inline bool may_mask(Slot slot, Watch watch) {
  return !watch.overflowed[slot] && (!watch.inf || watch.only_new || ((watch.intended >> slot) & 1U) != 0);
}

/// Returns the sources of the Infs in `span.z`, if an operand has handed on each one, none is to be reported,
/// and there is no NaN. Otherwise it returns nothing, as it also may for a mixture of signs. The operands and
/// the result have `dtype`, which is a real float. w isn't read, and must be finite.
std::optional<NonFiniteSources> sources_of_masks(const MapSpan& span, DType dtype, Watch watch);

}  // namespace opx::cpu
