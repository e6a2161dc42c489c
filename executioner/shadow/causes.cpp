#include "executioner/shadow/causes.hpp"

namespace opx::shadow {
namespace {

constexpr double least_subnormal(DType dtype) {
  return dtype == DType::f16 ? 0x1p-24 : dtype == DType::bf16 ? 0x1p-133 : 0x1p-149;
}

}  // namespace

profiler::LossCause cause_of_loss(const Evidence& evidence) {
  using enum profiler::LossCause;
  // Measures that differ by less than this many digits, a factor of two, count as the same.
  constexpr double margin = 0.3;
  const auto& [arithmetic, dtype, total, own, lost, lost_earlier, absorbed, shrinks, has_culprit] = evidence;
  const bool is_mostly_own = own.digits < total.digits + margin;
  const bool is_worse_than_rounding = is_mostly_own && own.digits < digits_of(dtype) - margin;
  const profiler::LossCause of_operands = has_culprit ? inherited : amplification;

  if (own.overflows) return overflow;
  if (total.overflows) return of_operands;
  if (is_worse_than_rounding && own.error <= least_subnormal(dtype)) return underflow;
  if (is_worse_than_rounding || lost >= margin) {
    if (arithmetic == Arithmetic::solves) return conditioning;
    if (arithmetic == Arithmetic::sums && is_worse_than_rounding) return narrow_sum;
    if (!is_sum(arithmetic)) return is_mostly_own ? rounding : of_operands;
    // A sum can magnify the errors of its terms only by being smaller than they are.
    if (absorbed < 0.5) return cancellation;
  }
  if (arithmetic == Arithmetic::adds && lost_earlier + lost >= margin) {
    if (absorbed >= 0.25) return absorption;
    if (shrinks) return cancellation;
    if (own.error > 0) return narrow_sum;
  }
  return is_mostly_own || lost < margin / 3 ? rounding : amplification;
}

}  // namespace opx::shadow
