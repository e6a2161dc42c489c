#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// One query's scores, which become its weights as `KeyWeightsPlan` says.
struct ScoreRow {
  std::byte* scores;
  /// This is null, or the mask in the dtype of the scores. A bool mask has become 0 or 1.
  const std::byte* mask;
  bool mask_is_bool;
  /// The keys from this one on are masked.
  std::int64_t visible;
  /// Both rows have this many elements, which fill whole vectors.
  std::int64_t padded;
};

struct LayerKernels {
  void (*weigh)(const ScoreRow& row);
};

/// The dtype must be f32 or f64.
LayerKernels layer_kernels(DType compute);

}  // namespace opx::cpu
