#pragma once

// Each twin carries a record of the sites that lost its array's digits. An op takes over the record of the
// operand whose error matters most, and adds what it loses itself. If it regains digits, as a mean does, all
// the shares shrink. So a loss that doesn't last is blamed on nobody.

#include <array>

#include "executioner/shadow/difference.hpp"
#include "profiler/shadow_rows.hpp"

namespace opx::shadow {

using profiler::ShadowRow;

struct LossShare {
  /// Losses with the same key add up. The row is that of the latest.
  const ShadowRow* key = nullptr;
  ShadowRow* row = nullptr;
  double digits = 0;
};

struct Blame {
  /// Returns the correct digits, up to those of `narrowest`. To store a value in a dtype loses nothing.
  [[nodiscard]] double digits() const;
  [[nodiscard]] double share_of(const ShadowRow* key) const;
  /// Returns the row that lost most, unless it lost too little to speak of. Else it returns null.
  [[nodiscard]] ShadowRow* culprit() const;
  /// Whether too few digits are left.
  [[nodiscard]] bool is_bad() const;
  /// Returns a result with no culprit unless the array `is_bad`.
  [[nodiscard]] profiler::BadResult as_result() const;

  /// Moves on to a result or a part that has this difference. What it loses is added to the share of
  /// `charged`.
  void advance(const Difference& next, LossShare charged);

  Difference difference{};
  /// The narrowest dtype whose rounding shows in the array.
  DType narrowest = DType::f32;
  const ShadowRow* writer = nullptr;
  /// See `profiler::BadResult` and `profiler::Iterate`.
  const ShadowRow* last_sum = nullptr;
  std::int64_t depth = 0;
  /// The greatest share comes first.
  std::array<LossShare, 4> shares{};
};

/// This is that of an array with no twin.
extern const Blame exact_blame;

/// Returns the correct digits below which a result is a finding.
double least_good_digits(DType narrowest);

}  // namespace opx::shadow
