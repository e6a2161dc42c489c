#include "executioner/shadow/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "executioner/shadow/causes.hpp"
#include "opx/execute.hpp"

namespace opx::shadow {
namespace {

using profiler::LossCause;

/// A sum of up to this many elements is judged element by element too, and so is what comes of one whose
/// small elements are bad. Such arrays often hold a statistic of each column, whose sizes have nothing to do
/// with each other.
constexpr std::int64_t most_judged_by_element = 1024;
/// A smaller twin may vanish when it is multiplied by an f32.
constexpr double least_safe_twin = 1e-278;
/// A residual that has converged stays below this when it is divided by the size of its problem.
constexpr double greatest_relative_residual = 1e-3;

/// Returns the share of the result's elements that equal an operand's, though their true values don't.
double absorbed_share(const Array& result, const Array& in_f64, const Array& operand) {
  if (operand.dtype() != result.dtype() || operand.shape() != result.shape()) return 0;
  const Array is_unchanged = execute("equal", {result, operand})[0];
  const Array is_inexact = execute("not_equal", {result.astype(in_f64.dtype()), in_f64})[0];
  return execute("mean", {execute("logical_and", {is_unchanged, is_inexact})[0]})[0].item<double>();
}

[[gnu::noinline]] profiler::Diagnosis diagnose(const Comparison& comparison, const Blame& before,
                                               const Difference& total, const ShadowRow* key) {
  const Array& result = comparison.result;
  const Array in_f64 = comparison.run_on_actual();
  Evidence evidence{.arithmetic = comparison.kind.arithmetic,
                    .dtype = result.dtype(),
                    .total = total,
                    .own = difference_of(result, in_f64, scrutiny_after(total, false)),
                    .lost = before.digits() - total.digits,
                    .lost_earlier = before.share_of(key),
                    .absorbed = 0,
                    .shrinks = total.norm < 0.9 * before.difference.norm,
                    .has_culprit = before.culprit() != nullptr};
  for (const Operand& operand : comparison.operands) {
    if (evidence.arithmetic == Arithmetic::adds)
      evidence.absorbed = std::max(evidence.absorbed, absorbed_share(result, in_f64, *operand.actual));
  }
  return {cause_of_loss(evidence), evidence.own.digits};
}

/// Whether the op makes a sum or difference far larger, as the division of a difference quotient does.
bool scales_sum_up(const Comparison& comparison, const Blame& before, const Difference& after) {
  constexpr double least_growth = 100;
  if (comparison.kind.arithmetic != Arithmetic::scales || before.last_sum == nullptr) return false;
  // The ratio of two residuals, or the square of one, is as much a part of the iteration as they are.
  const std::span<const Operand> operands = comparison.operands;
  if (operands.size() == 2 && operands[0].blame->last_sum == operands[1].blame->last_sum) return false;
  return after.norm > least_growth * before.difference.norm;
}

profiler::Iterate iterate_of(const Comparison& comparison, const Difference& difference, std::int64_t depth,
                             bool is_half, bool scales_up = false) {
  const bool may_converge = is_sum(comparison.kind.arithmetic) || scales_up;
  return {.elements = may_converge ? layout_of(comparison.result).size : 0,
          .depth = depth,
          .size = difference.norm + difference.error,
          .least_fall = is_half ? 100.0 : 1000.0};
}

/// Records the call, and turns the operands' blame into that of the result.
void judge(const Comparison& comparison, const Array& wide, const Difference& difference, Blame& blame) {
  const auto [treatment, arithmetic] = comparison.kind;
  ShadowRow* const row = comparison.site.row;
  const ShadowRow* const site = comparison.site.site;
  const ArrayState& result = state_of(comparison.result);
  // The rounding of an earlier dtype no longer shows once the result is far better than that.
  if (digits_of(result.dtype) < digits_of(blame.narrowest) ||
      difference.digits > digits_of(blame.narrowest) + 1.5)
    blame.narrowest = part_dtype(result.dtype);
  const bool is_half = dtypes::halves.has(blame.narrowest);
  // A running sum may be added to from several callers, or in a new region at each step.
  const LossShare own{arithmetic == Arithmetic::adds ? site : row, row};
  const double digits = std::min(difference.digits, digits_of(blame.narrowest));
  const double lost = treatment == Treatment::moves ? 0 : std::max(0.0, blame.digits() - digits);
  const bool scales_up = scales_sum_up(comparison, blame, difference);
  const profiler::ShadowedCall call{
      .digits = std::min(difference.digits, digits_of(result.dtype)),
      .lost = lost > 0 ? lost + blame.share_of(own.key) : 0,
      .narrowest = blame.narrowest,
      .iterate = iterate_of(comparison, difference, ++blame.depth, is_half, scales_up)};
  const profiler::ShadowKnowledge known = profiler::record_shadowed(*row, call);

  // To find a cause takes a third run of the op, so that is done only as a row's loss grows.
  LossCause cause = known.cause;
  if (call.lost >= (known.explained > 0 ? known.explained + 0.25 : is_half ? 0.05 : 1)) {
    const profiler::Diagnosis diagnosis = diagnose(comparison, blame, difference, own.key);
    cause = diagnosis.cause;
    profiler::record_diagnosis(*row, call, diagnosis,
                               cause == LossCause::inherited ? blame.culprit() : nullptr);
  } else if (cause == LossCause::unknown && blame.culprit() != nullptr && blame.shares[0].key != own.key &&
             digits < least_good_digits(blame.narrowest)) {
    cause = LossCause::inherited;
    profiler::record_diagnosis(*row, call, {.cause = cause}, blame.culprit());
  }
  if (call.digits < known.example_digits - 0.05 && digits < least_good_digits(blame.narrowest) + 1)
    profiler::record_example(*row, call,
                             greatest_disagreement(comparison.result, wide, difference.mask_limit));

  const bool inherits =
      treatment == Treatment::moves || (cause == LossCause::inherited && blame.culprit() != nullptr);
  blame.writer = row;
  // A sum of many terms that doesn't cancel, such as a norm, is as much a residual as its terms are.
  if (arithmetic == Arithmetic::adds || (arithmetic == Arithmetic::sums && lost >= 0.5))
    blame.last_sum = site;
  // What has been scaled up comes of a residual only if it converges too.
  if (scales_up && difference.norm > greatest_relative_residual) blame.last_sum = site;
  if (difference.overflows) blame.last_sum = nullptr;
  blame.advance(difference, inherits ? blame.shares[0] : own);
}

/// To share out the blame takes as long as a small op. So a routine call is only measured, if its operands
/// and its new result are all far from bad. Returns false for any other call.
[[gnu::flatten]] bool keep_if_good(const Comparison& comparison, Array& wide) {
  constexpr double least_digits = 5;
  constexpr double greatest_error = 1e-5;
  const ArrayState& result = state_of(comparison.result);
  const ArrayState& twin = state_of(wide);
  bool is_good = comparison.writer == nullptr && result.dtype == DType::f32 &&
                 result.layout.size <= most_judged_by_element && result.layout.dense_c &&
                 twin.layout.dense_c && twin.offset == 0;
  std::int64_t depth = 0;
  for (const Operand& operand : comparison.operands) {
    const Blame& blame = *operand.blame;
    // A running sum loses a little at each call, and all of that counts.
    is_good = is_good && blame.digits() >= least_digits && blame.difference.mask_limit == HUGE_VAL &&
              blame.writer != comparison.site.row;
    depth = std::max(depth, blame.depth + 1);
  }
  if (!is_good) return false;
  const cpu::ErrorSums sums = cpu::twin_error_sums(
      reinterpret_cast<const float*>(result.address()), reinterpret_cast<const double*>(twin.address()),
      result.layout.size, comparison.kind.arithmetic == Arithmetic::adds);
  if (!(sums.squared_errors < greatest_error * greatest_error * sums.squared_twins &&
        sums.squared_twins < least_mask * least_mask && error_by_element(sums) < greatest_error))
    return false;
  for (const Operand& operand : comparison.operands) note_used(operand);
  // The fields are set in place, since a copy of what has only just been computed would stall the CPU.
  Blame& blame = adopt_good_twin(comparison.result, std::move(wide));
  blame.writer = comparison.site.row;
  blame.depth = depth;
  Difference& difference = blame.difference;
  difference.error = std::sqrt(sums.squared_errors / sums.count);
  difference.norm = std::sqrt(sums.squared_twins / sums.count);
  difference.digits = digits_from(sums.squared_errors / sums.squared_twins);
  profiler::record_shadowed(
      *comparison.site.row,
      {.digits = blame.digits(), .iterate = iterate_of(comparison, difference, depth, false)});
  return true;
}

[[gnu::noinline]] void blame_and_keep(const Comparison& comparison, Array& wide) {
  const Array& result = comparison.result;
  const bool adds = comparison.kind.arithmetic == Arithmetic::adds;
  Blame blame = leading_blame(comparison.operands, comparison.kind.arithmetic);
  const double norm_before = blame.difference.norm;
  Scrutiny scrutiny = scrutiny_after(blame.difference, adds || comparison.kind.treatment == Treatment::moves);
  scrutiny.by_element =
      (adds || blame.difference.is_by_element) && layout_of(result).size <= most_judged_by_element;
  const Difference difference = difference_of(
      result, wide, scrutiny, comparison.totals != nullptr ? &comparison.totals->errors : nullptr);
  judge(comparison, wide, difference, blame);

  // A twin that underflows too agrees with the program again, but no digits are regained.
  if (difference.norm > 0 || norm_before == 0 || norm_before > least_safe_twin) {
    for (const Operand& operand : comparison.operands) note_used(operand);
  }
  if (comparison.writer != nullptr) {
    comparison.writer->commit(blame);
  } else if (difference.digits < profiler::all_digits) {
    adopt_twin(result, std::move(wide), blame,
               comparison.totals != nullptr ? &comparison.totals->checksum : nullptr);
  }
}

}  // namespace

Blame leading_blame(std::span<const Operand> operands, Arithmetic arithmetic) {
  const Blame* leader = &exact_blame;
  DType narrowest = DType::f32;
  std::int64_t depth = 0;
  // The relative error of a small term hardly shows in a sum.
  const auto weight = [arithmetic](const Difference& difference) {
    if (arithmetic != Arithmetic::adds) return -difference.digits;
    return difference.overflows ? HUGE_VAL : difference.error;
  };
  for (const Operand& operand : operands) {
    const Blame& blame = *operand.blame;
    if (weight(blame.difference) > weight(leader->difference)) leader = &blame;
    if (digits_of(blame.narrowest) < digits_of(narrowest)) narrowest = blame.narrowest;
    depth = std::max(depth, blame.depth);
  }
  Blame leading = *leader;
  leading.narrowest = narrowest;
  leading.depth = depth;
  return leading;
}

void compare_and_keep(const Comparison& comparison, Array wide) {
  if (!comparison.site.is_routine || !keep_if_good(comparison, wide)) blame_and_keep(comparison, wide);
}

}  // namespace opx::shadow
