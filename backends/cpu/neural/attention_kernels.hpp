#pragma once

#include <cstdint>

namespace opx::cpu {

/// The scores of some queries, which are all finite. Each row of them and of the mask fills whole vectors.
struct ScoreRows {
  float* scores;
  std::int64_t pitch;
  /// This is null, or the mask in f32. A bool mask has become 0 or 1.
  const float* mask;
  std::int64_t mask_pitch;
  bool mask_is_bool;
  std::int64_t rows;
  std::int64_t keys;
  /// The number of keys that the first query may see, which may be negative. Each later query sees one more.
  std::int64_t first_visible;
  /// For each row, the kernel writes what its weights must be multiplied by to add up to 1, or 0 if it has
  /// none.
  float* factors;
};

/// Replaces each score by exp(score + mask - the row's greatest), or 0 if its key is masked. Returns false if
/// the mask made a NaN or Inf of a score that takes part.
bool exponentiate_scores(const ScoreRows& rows);

}  // namespace opx::cpu
