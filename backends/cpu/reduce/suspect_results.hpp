#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// Neighbouring results of a reduction, and where their TADs are.
struct ResultRow {
  /// Each operand's offset of the first TAD, and its stride from one TAD to the next.
  std::array<std::int64_t, slot_count> offsets;
  std::array<std::int64_t, slot_count> strides;
  std::byte* answers;
  DType answer_dtype;
};

/// Re-examines the TADs of the results at these ascending places, which a `Reducer` found suspect. It
/// corrects those where a step overflowed or underflowed, and the means of equal values. A `source` replaces
/// x. It overwrites the thread's tiles of x and y.
void correct_suspects(const ReducePlan& plan, TileSource* source, const ResultRow& row,
                      std::span<const std::int64_t> places);

}  // namespace opx::cpu
