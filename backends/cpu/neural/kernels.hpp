#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// Whole rows to normalise, in the compute dtype. z may be x.
struct NormRows {
  Tile x;
  /// Each of these two is one row, or null.
  const std::byte* gain;
  const std::byte* bias;
  Tile z;
  std::int64_t rows;
  std::int64_t columns;
  bool centres;
  double epsilon;
  /// For each row, the kernel writes a NaN or Inf that x had, or else 0.
  double* worst;
};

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
  void (*normalise)(const NormRows& rows);
  void (*weigh)(const ScoreRow& row);
};

/// The dtype must be f32 or f64.
LayerKernels layer_kernels(DType compute);

}  // namespace opx::cpu
