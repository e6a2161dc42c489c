#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/findings.hpp"
#include "backends/plans/blas_dependencies.hpp"

namespace opx::cpu {

/// OpenBLAS wakes its threads even for calls that end sooner than that takes.
inline constexpr double least_multiplications_for_threads = 1 << 20;

/// Whether it holds no NaN and no Inf.
bool is_finite(const Region& region);

/// The panic check around a BLAS or LAPACK call on one item. Make it before the call, which may overwrite an
/// operand.
class BlasCheck {
 public:
  BlasCheck(const Lineage& lineage, std::int64_t item, Watch watch);

  /// Judges what the call wrote.
  [[nodiscard]] Findings findings();

 private:
  [[nodiscard]] Region of_item(Region region) const;
  void survey(bool overwritten);

  const Lineage& lineage_;
  std::int64_t item_;
  Watch watch_;
  /// For each ancestor, the worst value under each mark, or 0. Empty if all is finite.
  std::array<std::vector<float>, Lineage::most_ancestors> marks_;
};

}  // namespace opx::cpu
