#include "executioner/shadow/twin_call.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "executioner/planner.hpp"
#include "executioner/profiling/regions.hpp"
#include "executioner/shadow/causes.hpp"
#include "executioner/shadow/wide_call.hpp"

namespace opx::shadow {
namespace {

using profiler::LossCause;

/// A sum of up to this many elements is judged element by element too, and so is what comes of one whose
/// small elements are bad. Such arrays often hold a statistic of each column, whose sizes have nothing to do
/// with each other.
constexpr std::int64_t most_judged_by_element = 1024;
/// A smaller twin may vanish when it is multiplied by an f32.
constexpr double least_safe_twin = 1e-278;

/// Runs an op that picks elements by a condition as the program's own values decided. A twin would miss a
/// number, such as a mark for missing data, that equals an element only once it is rounded.
std::vector<Array> pick_as_decided(std::string_view op, const std::vector<Array>& actual,
                                   std::vector<Array> wide, Attributes attributes) {
  const Array& tested = op == "assign_if" ? actual.back() : actual.front();
  const Array mask = execute("match", {tested}, {{"condition", attributes.extract("condition").mapped()}})[0];
  if (op == "choose") return run_wide(*find_op("extract"), {mask, wide[0]}, {});
  if (auto number = attributes.extract("y")) attributes["x"] = number.mapped();
  std::reverse(wide.begin(), wide.end());
  wide.insert(wide.begin(), mask);
  return run_wide(*find_op("where"), std::move(wide), std::move(attributes));
}

/// Returns the share of the result's elements that equal an operand's, though their true values don't.
double absorbed_share(const Array& result, const Array& in_f64, const Array& operand) {
  if (operand.dtype() != result.dtype() || operand.shape() != result.shape()) return 0;
  const Array is_unchanged = execute("equal", {result, operand})[0];
  const Array is_inexact = execute("not_equal", {result.astype(in_f64.dtype()), in_f64})[0];
  return execute("mean", {execute("logical_and", {is_unchanged, is_inexact})[0]})[0].item<double>();
}

}  // namespace

TwinCall::TwinCall(const Observation& observation, std::span<const Array> all_inputs, Treatment treatment)
    : op_(*observation.call.op),
      treatment_(treatment),
      arithmetic_(arithmetic_of(op_)),
      attributes_(observation.attributes()) {
  attributes_.erase("out");
  if (observation.has_out && narrow_dtypes.has(observation.result->dtype())) {
    writer_.emplace(*observation.result);
    // BLAS may add to `out`, or leave a triangle of it as it is.
    if (op_.op_class == OpClass::linalg) old_out_ = writer_->as_operand();
  }
  arguments_.reserve(std::max(all_inputs.size(), input_slots + 1));
  for (const Array& array : all_inputs) add(array, observation, "");
  for (const Input& input : observation.call.inputs) {
    if (all_inputs.empty() && input.array != nullptr) add(*input.array, observation, "");
  }
  std::erase_if(attributes_, [&](const auto& attribute) {
    const auto* const array = attribute.second.template get_if<Array>();
    if (array != nullptr) add(*array, observation, attribute.first);
    return array != nullptr;
  });
}

void TwinCall::add(const Array& array, const Observation& observation, std::string option) {
  const ArrayState& state = state_of(array);
  const ArrayState& result = state_of(*observation.result);
  const bool is_overwritten = observation.has_out && may_overlap(state, result);
  if (is_overwritten && writer_ && state.dtype == result.dtype && state.layout.shape == result.layout.shape &&
      same_elements(state, result)) {
    if (!old_out_) old_out_ = writer_->as_operand();
    arguments_.push_back({*old_out_, std::move(option)});
    return;
  }
  Shadowed found = with_twin(array);
  if (is_overwritten) {
    found.actual = found.actual.copy();
    if (!found.is_exact()) found.wide = found.wide.copy();
  }
  arguments_.push_back({std::move(found), std::move(option)});
}

bool TwinCall::is_exact() const {
  const auto has_twin = [](const Shadowed& array) { return array.twin != nullptr; };
  return std::none_of(arguments_.begin(), arguments_.end(), has_twin) && !(old_out_ && has_twin(*old_out_));
}

Blame TwinCall::leading_blame() const {
  const Blame exact;
  const Blame* leader = &exact;
  DType narrowest = DType::f32;
  // The relative error of a small term hardly shows in a sum.
  const auto weight = [this](const Difference& difference) {
    if (arithmetic_ != Arithmetic::adds) return -difference.digits;
    return difference.overflows ? HUGE_VAL : difference.error;
  };
  const auto consider = [&](const Blame& blame) {
    if (weight(blame.difference) > weight(leader->difference)) leader = &blame;
    if (digits_of(blame.narrowest) < digits_of(narrowest)) narrowest = blame.narrowest;
  };
  for (const Argument& argument : arguments_) consider(argument.blame);
  if (old_out_ && number_in(attributes_, "beta", 0) != 0) consider(old_out_->blame);
  Blame leading = *leader;
  leading.narrowest = narrowest;
  return leading;
}

std::vector<Array> TwinCall::run_on(Values values) const {
  const auto values_of = [values](const Shadowed& array) {
    if (values == Values::twins) return array.best();
    return values == Values::actual || array.is_exact() ? array.actual
                                                        : array.wide.astype(array.actual.dtype());
  };
  std::vector<Array> operands;
  Attributes attributes = attributes_;
  for (const Argument& argument : arguments_) {
    if (argument.option.empty()) {
      operands.push_back(values_of(argument));
    } else {
      attributes[argument.option] = values_of(argument);
    }
  }
  if (values == Values::rounded_twins) return execute(op_.name, operands, attributes);
  // `run_wide` copies a narrow `out`, so the old values stay intact.
  if (writer_ && op_.by_name.takes_out)
    attributes["out"] = values == Values::twins ? writer_->wide()
                        : old_out_              ? old_out_->actual
                                                : writer_->wide().copy();
  if (treatment_ != Treatment::moves || !attributes.contains("condition"))
    return run_wide(op_, std::move(operands), std::move(attributes));
  std::vector<Array> actual;
  actual.reserve(arguments_.size());
  for (const Argument& argument : arguments_) actual.push_back(argument.actual);
  return pick_as_decided(op_.name, actual, std::move(operands), std::move(attributes));
}

Array TwinCall::counterpart(const std::vector<Array>& results, const Array& result) const {
  const std::string_view name = op_.name;
  if (name == "linalg.slogdet") return results.back();
  // The pieces are views of one array.
  if (name == "tear") return make_view(results.at(0), layout_of(result));
  for (const Array& candidate : results) {
    if (candidate.dtype() == wide_dtype(result.dtype()) && candidate.shape() == result.shape())
      return candidate;
  }
  return {};
}

void TwinCall::run(const Array& result, const Site& site) {
  if (treatment_ == Treatment::computes || (treatment_ == Treatment::moves && !is_exact()))
    return compare_floats(result, site);
  if (!is_exact()) decide(result, site);
  if (narrow_dtypes.has(result.dtype())) forget_twin(result);
}

void TwinCall::compare_floats(const Array& result, const Site& site) {
  const std::vector<Array> results = run_on(Values::twins);
  const Array wide = counterpart(results, result);
  if (!wide.has_value()) return forget_twin(result);
  const Array actual = plain_view(result);
  Difference difference = difference_of(actual, wide);
  Blame before = leading_blame();
  if ((arithmetic_ == Arithmetic::adds || before.difference.is_by_element) &&
      result.size() <= most_judged_by_element) {
    const double by_element = digits_by_element(actual, wide);
    difference.is_by_element = by_element < difference.digits;
    difference.digits = std::min(difference.digits, by_element);
  }

  // The rounding of an earlier dtype no longer shows once the result is far better than that.
  if (digits_of(result.dtype()) < digits_of(before.narrowest) ||
      difference.digits > digits_of(before.narrowest) + 1.5)
    before.narrowest = part_dtype(result.dtype());
  const profiler::ShadowSite known =
      profiler::find_shadow_site(op_.name, site, result.dtype(), current_caller());
  // A running sum may be added to from several callers, or in a new region at each step.
  const LossShare own{arithmetic_ == Arithmetic::adds ? known.site : known.row, known.row};
  const double digits = std::min(difference.digits, digits_of(before.narrowest));
  const double lost = treatment_ == Treatment::moves ? 0 : std::max(0.0, before.digits() - digits);
  profiler::ShadowedCall call{.digits = std::min(difference.digits, digits_of(result.dtype())),
                              .lost = lost > 0 ? lost + before.share_of(own.key) : 0,
                              .narrowest = before.narrowest};

  // To find a cause takes a third run of the op, so that is done only as a row's loss grows.
  const bool is_half = dtypes::halves.has(before.narrowest);
  if (call.lost >= (known.explained > 0 ? known.explained + 0.25 : is_half ? 0.05 : 1)) {
    call.diagnosis = diagnose(actual, before, difference, own.key);
  } else if (known.cause == LossCause::unknown && before.culprit() != nullptr &&
             before.shares[0].key != own.key && digits < least_good_digits(before.narrowest)) {
    call.diagnosis = {.cause = LossCause::inherited};
  }
  const LossCause cause = call.diagnosis ? call.diagnosis->cause : known.cause;
  const bool inherits =
      treatment_ == Treatment::moves || (cause == LossCause::inherited && before.culprit() != nullptr);
  if (cause == LossCause::inherited) call.source = before.culprit();
  if (call.digits < known.example_digits - 0.05 && digits < least_good_digits(before.narrowest) + 1)
    call.example = greatest_disagreement(actual, wide);
  profiler::record_shadowed(*known.row, call);

  Blame blame = before;
  blame.writer = known.row;
  blame.advance(difference, inherits ? before.shares[0] : own);
  // A twin that underflows too agrees with the program again, but no digits are regained.
  if (difference.norm > 0 || before.difference.norm == 0 || before.difference.norm > least_safe_twin) {
    for (const Argument& argument : arguments_) note_used(argument);
    if (old_out_ && number_in(attributes_, "beta", 0) != 0) note_used(*old_out_);
  }
  if (writer_) {
    writer_->commit(blame);
  } else if (difference.digits < profiler::all_digits) {
    adopt_twin(result, wide, blame);
  } else {
    forget_twin(result);
  }
  // The indices are a further result, which only another run can give.
  if (std::string_view(op_.name) == "top_k" && !is_exact())
    compare_decisions(run_on(Values::actual).at(1), results.at(1), site);
}

profiler::Diagnosis TwinCall::diagnose(const Array& result, const Blame& before, const Difference& total,
                                       const ShadowRow* key) const {
  const Array in_f64 = counterpart(run_on(Values::actual), result);
  Evidence evidence{.arithmetic = arithmetic_,
                    .dtype = result.dtype(),
                    .total = total,
                    .own = difference_of(result, in_f64),
                    .lost = before.digits() - total.digits,
                    .lost_earlier = before.share_of(key),
                    .absorbed = 0,
                    .shrinks = total.norm < 0.9 * before.difference.norm,
                    .has_culprit = before.culprit() != nullptr};
  for (const Argument& argument : arguments_) {
    if (arithmetic_ == Arithmetic::adds)
      evidence.absorbed = std::max(evidence.absorbed, absorbed_share(result, in_f64, argument.actual));
  }
  return {cause_of_loss(evidence), evidence.own.digits};
}

void TwinCall::decide(const Array& result, const Site& site) const {
  // A number or a tolerance means what it does in the program's dtype, so there the twins are rounded first.
  const bool compares_elements = op_.op_class == OpClass::index_reduce ||
                                 op_.op_class == OpClass::along_axes || op_.op_class == OpClass::linalg ||
                                 (op_.gives == Gives::mask && attributes_.empty());
  const bool is_tolerant = std::string_view(op_.name) == "isclose";
  const Array by_twins =
      run_on(compares_elements && !is_tolerant ? Values::twins : Values::rounded_twins).at(0);
  compare_decisions(plain_view(result), by_twins, site);
  for (const Argument& argument : arguments_) note_used(argument);
}

void TwinCall::compare_decisions(const Array& decided, const Array& by_twins, const Site& site) const {
  const Blame blame = leading_blame();
  profiler::Decisions decisions{
      .count = decided.size(),
      .digits = blame.digits(),
      .source = blame.shares[0].row != nullptr ? blame.shares[0].row : blame.writer};
  if (decided.shape() != by_twins.shape()) {
    // The op lists what it finds, as `nonzero` does.
    decisions.count = std::max(decided.size(), by_twins.size());
    decisions.differing = std::abs(decided.size() - by_twins.size());
    decisions.example = {static_cast<double>(decided.size()), static_cast<double>(by_twins.size())};
  } else if (!have_same_bits(decided, by_twins)) {
    const std::vector<double> values = decided.to_vector<double>();
    const std::vector<double> twins = by_twins.to_vector<double>();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] == twins[i] || std::isnan(twins[i])) continue;
      if (decisions.differing++ == 0) decisions.example = {values[i], twins[i]};
    }
  }
  profiler::record_decisions(
      *profiler::find_shadow_site(op_.name, site, decided.dtype(), current_caller()).row, decisions);
}

}  // namespace opx::shadow
