#pragma once

#include <cstddef>
#include <vector>

#include "backends/blas_plan.hpp"
#include "backends/findings.hpp"

namespace opx::cpu {

/// The panic check around a BLAS or LAPACK call. Make it before the call, which may overwrite an operand.
class BlasCheck {
 public:
  BlasCheck(const BlasPlan& plan, Watch watch);

  /// Judges the part of c that the call wrote.
  [[nodiscard]] Findings findings() const;

 private:
  const BlasPlan& plan_;
  Watch watch_;
  /// What c held, if the call reads it and it had a NaN or Inf.
  std::vector<std::byte> old_c_;
};

}  // namespace opx::cpu
