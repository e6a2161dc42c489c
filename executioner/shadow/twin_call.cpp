#include "executioner/shadow/twin_call.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "executioner/planner.hpp"
#include "executioner/shadow/site_cache.hpp"
#include "executioner/shadow/wide_call.hpp"

namespace opx::shadow {
namespace {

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

}  // namespace

TwinCall::TwinCall(const Observation& observation, std::span<const Array> all_inputs, Treatment treatment)
    : op_(*observation.call.op),
      kind_{treatment, kind_of(op_).arithmetic},
      attributes_(observation.attributes()) {
  attributes_.erase("out");
  if (observation.has_out && narrow_dtypes.has(observation.result->dtype())) {
    writer_.emplace(*observation.result);
    // BLAS may add to `out`, or leave a triangle of it as it is.
    if (op_.op_class == OpClass::linalg) old_out_ = writer_->as_operand();
  }
  arguments_.reserve(std::max(all_inputs.size(), input_slots + 1));
  names_.reserve(arguments_.capacity());
  for (const Array& array : all_inputs) add(array, observation, "");
  for (const Input& input : observation.call.inputs) {
    if (all_inputs.empty() && input.array != nullptr) add(*input.array, observation, "");
  }
  std::erase_if(attributes_, [&](const auto& attribute) {
    const auto* const array = attribute.second.template get_if<Array>();
    if (array != nullptr) add(*array, observation, attribute.first);
    return array != nullptr;
  });
  if (old_out_ && number_in(attributes_, "beta", 0) != 0) arguments_.push_back(*old_out_);
}

void TwinCall::add(const Array& array, const Observation& observation, std::string option) {
  names_.push_back(std::move(option));
  const ArrayState& state = state_of(array);
  const ArrayState& result = state_of(*observation.result);
  const bool is_overwritten = observation.has_out && may_overlap(state, result);
  if (is_overwritten && writer_ && state.dtype == result.dtype && state.layout.shape == result.layout.shape &&
      same_elements(state, result)) {
    if (!old_out_) old_out_ = writer_->as_operand();
    arguments_.push_back(*old_out_);
    return;
  }
  Shadowed found = with_twin(array);
  if (is_overwritten) {
    found.actual = found.actual.copy();
    if (!found.is_exact()) found.wide = found.wide.copy();
  }
  arguments_.push_back(std::move(found));
}

bool TwinCall::is_exact() const {
  const auto has_twin = [](const Shadowed& array) { return array.twin != nullptr; };
  return std::none_of(arguments_.begin(), arguments_.end(), has_twin) && !(old_out_ && has_twin(*old_out_));
}

std::vector<Operand> TwinCall::operands() const {
  std::vector<Operand> all;
  all.reserve(arguments_.size());
  for (const Shadowed& argument : arguments_) all.push_back(argument.operand());
  return all;
}

std::vector<Array> TwinCall::run_on(Values values) const {
  const auto values_of = [values](const Shadowed& array) {
    if (values == Values::twins) return array.operand().best();
    return values == Values::actual || array.is_exact() ? array.actual
                                                        : array.wide.astype(array.actual.dtype());
  };
  std::vector<Array> operands;
  Attributes attributes = attributes_;
  operands.reserve(names_.size());
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (names_[i].empty()) {
      operands.push_back(values_of(arguments_[i]));
    } else {
      attributes[names_[i]] = values_of(arguments_[i]);
    }
  }
  if (values == Values::rounded_twins) return execute(op_.name, operands, attributes);
  // `run_wide` copies a narrow `out`, so the old values stay intact.
  if (writer_ && op_.by_name.takes_out)
    attributes["out"] = values == Values::twins ? writer_->wide()
                        : old_out_              ? old_out_->actual
                                                : writer_->wide().copy();
  if (kind_.treatment != Treatment::moves || !attributes.contains("condition"))
    return run_wide(op_, std::move(operands), std::move(attributes));
  std::vector<Array> actual;
  actual.reserve(arguments_.size());
  for (const Shadowed& argument : arguments_) actual.push_back(argument.actual);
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
  if (kind_.treatment == Treatment::computes || (kind_.treatment == Treatment::moves && !is_exact()))
    return compare_floats(result, site);
  if (!is_exact()) decide(result, site);
  if (narrow_dtypes.has(result.dtype())) forget_twin(result);
}

void TwinCall::compare_floats(const Array& result, const Site& site) {
  const std::vector<Array> results = run_on(Values::twins);
  Array wide = counterpart(results, result);
  if (!wide.has_value()) return forget_twin(result);
  const std::vector<Operand> read = operands();
  const auto run_on_actual = [&] { return counterpart(run_on(Values::actual), result); };
  compare_and_keep({.kind = kind_,
                    .site = site_of(op_, site, result.dtype()),
                    .operands = read,
                    .result = plain_view(result),
                    .writer = writer_ ? &*writer_ : nullptr,
                    .run_on_actual = std::cref(run_on_actual)},
                   std::move(wide));
  // The indices are a further result, which only another run can give.
  if (std::string_view(op_.name) == "top_k" && !is_exact())
    compare_decisions(run_on(Values::actual).at(1), results.at(1), site);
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
  for (const Shadowed& argument : arguments_) note_used(argument.operand());
}

void TwinCall::compare_decisions(const Array& decided, const Array& by_twins, const Site& site) const {
  const Blame blame = leading_blame(operands(), kind_.arithmetic);
  profiler::Decisions decisions{.count = decided.size(),
                                .digits = blame.digits(),
                                .source = blame.shares[0].row != nullptr ? blame.shares[0].row : blame.writer,
                                .last_sum = blame.last_sum};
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
  profiler::record_decisions(*site_of(op_, site, decided.dtype()).row, decisions);
}

}  // namespace opx::shadow
