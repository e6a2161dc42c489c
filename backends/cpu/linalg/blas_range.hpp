#pragma once

#include <memory>

#include "backends/cpu/linalg/range_flags.hpp"
#include "backends/plans/blas.hpp"

namespace opx::cpu {

/// BLAS may overflow or underflow on the way to a result that fits: it applies alpha before or after the sum,
/// and multiplies by the reciprocals of a diagonal. This guard computes such elements again. Construct it
/// before the call, which may overwrite an operand.
class RangeGuard {
 public:
  /// The plan must have one item, in f32, f64, c64 or c128.
  explicit RangeGuard(const BlasPlan& plan);

  /// `flags` are those that the call raised, and `call_blas` runs a plan with no guard.
  void repair(RangeFlags flags, void (*call_blas)(const BlasPlan&)) const;

 private:
  void repair_solution(RangeFlags flags) const;
  void repair_product(RangeFlags flags, void (*call_blas)(const BlasPlan&)) const;
  [[nodiscard]] bool alpha_may_have_lost_digits() const;

  const BlasPlan& plan_;
  /// What c held before the call. It has no buffer if that is lost.
  Matrix start_;
  std::shared_ptr<Buffer> kept_;
};

}  // namespace opx::cpu
