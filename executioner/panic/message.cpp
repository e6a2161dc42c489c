#include "executioner/panic/message.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "array/elements/convert.hpp"
#include "executioner/panic/cause.hpp"

namespace opx {
namespace {

std::string value_text(double value, DType dtype) {
  const DType shown = dtypes::floats.has(dtype) ? dtype : DType::f64;
  Constant constant{};
  convert_element(&value, DType::f64, constant.bytes.data(), shown);
  return to_string(constant, shown);
}

const char* operand_name(const Observation& observation, std::size_t slot) {
  if (const ArrayOption* const option = observation.option_in(slot)) return option->name;
  const Op& op = *observation.call.op;
  const std::size_t place = slot < input_slots ? observation.operand_in_slot[slot] : slot;
  if (op.variadic || place < op.operand_count()) return op.operand_name(place);
  return place == 2 ? "out" : "alpha or beta";
}

/// Returns the operand if the element comes from a single value of it, and that value is real.
const Input* sole_source(const Observation& observation, std::size_t slot) {
  const OpClass op_class = observation.call.op->op_class;
  const bool one_each =
      op_class == OpClass::transform || op_class == OpClass::pairwise ||
      op_class == OpClass::match_condition || op_class == OpClass::copy ||
      (observation.result != nullptr && is_made_by_element(observation.call, *observation.result));
  if (!one_each || slot >= input_slots) return nullptr;
  const Input& input = observation.call.inputs[observation.operand_in_slot[slot]];
  const bool known =
      input.scalar != nullptr || (input.array != nullptr && dtypes::reals.has(input.array->dtype()));
  return known ? &input : nullptr;
}

std::string operands_text(const Observation& observation, const BadElement& element) {
  std::vector<std::string> values;
  for (std::size_t slot = 0; slot < element.operands.size(); ++slot) {
    const std::optional<double>& value = element.operands[slot];
    const Input* const source = sole_source(observation, slot);
    if (!value || (source == nullptr && std::isfinite(*value))) continue;
    const char* const name = operand_name(observation, slot);
    std::string text = source == nullptr ? fmt::format("{} in {}", value_text(*value, DType::f64), name)
                                         : fmt::format("{} = {}", name,
                                                       source->scalar != nullptr
                                                           ? to_string(*source->scalar)
                                                           : value_text(*value, source->array->dtype()));
    if (std::find(values.begin(), values.end(), text) == values.end()) values.push_back(std::move(text));
  }
  return values.empty() ? "" : fmt::format(", from {}", fmt::join(values, " and "));
}

std::string origin_text(const Observation& observation, const BadElement& element) {
  if (const std::optional<std::size_t> parent = element.parent()) {
    return inherited_origin(operand_name(observation, *parent),
                            std::isnan(element.operands[*parent].value_or(0)));
  }
  const bool finite = std::all_of(element.operands.begin(), element.operands.end(),
                                  [](const auto& operand) { return std::isfinite(operand.value_or(0)); });
  if (observation.call.op->skips_nan) return "made by this op, of the values that it doesn't skip";
  return made_origin(finite);
}

/// Describes the source of the inherited value or, for a NaN that the op made, of an operand's Inf.
std::string source_text(const PanicEvent& event) {
  const BadElement& element = *event.findings.first;
  const auto text = [&](double value, const char* name, const Origins& origins) {
    return fmt::format("the {} in {} {}", std::isnan(value) ? "NaN" : "Inf", name,
                       provenance_text(origins[non_finite_kind_of(value)]));
  };
  if (event.observation.result == nullptr) return text(element.value, "x", event.operand_origins[x_slot]);
  const std::optional<std::size_t> parent = element.parent();
  for (std::size_t slot = parent.value_or(0); slot < element.operands.size(); ++slot) {
    const std::optional<double>& operand = element.operands[slot];
    if (operand && (parent || std::isinf(*operand)))
      return text(*operand, operand_name(event.observation, slot), event.operand_origins[slot]);
  }
  return "";
}

/// Only a cast can panic with an integer result.
bool gives_integers(const Observation& observation) {
  return observation.result != nullptr && dtypes::integers.has(observation.result->dtype());
}

void add_context(PanicText& lines, const PanicContext& context) {
  constexpr std::size_t most_frames = 12;
  lines.add("call", fmt::format("number {} of this site on this thread", context.step.number));
  if (context.regions) lines.add("region", fmt::to_string(fmt::join(*context.regions, " > ")));
  std::vector<std::string> earlier;
  for (const Origin* const op : context.earlier) {
    if (op != nullptr) earlier.push_back(fmt::format("{} at {}", op->name, to_string(op->site)));
  }
  lines.add_each("after", earlier);
  std::vector<std::string> frames = frame_names(context.stack);
  if (frames.size() > most_frames) {
    frames[most_frames - 1] = fmt::format("and {} more", frames.size() - most_frames + 1);
    frames.resize(most_frames);
  }
  lines.add_each("stack", frames);
}

}  // namespace

NonFiniteCounts counts_of(const Findings& findings) {
  return {findings.nan_count, findings.inf_count, findings.negative_inf_count};
}

PanicMessage::PanicMessage(const PanicEvent& event, const RankLink* ranks)
    : event_(event), source_(source_text(event)) {
  const Observation& observation = event.observation;
  const BadElement& first = *event.findings.first;
  const bool wrote = observation.result != nullptr;
  index_ = unravel(first.index, (wrote ? observation.result : observation.call.inputs[0].array)->shape());
  if (ranks != nullptr) {
    index_ = ranks->global_index(index_);
    rank_ = ranks->describe_rank();
  }
  if (wrote && !first.inherited()) cause_ = likely_cause(observation, first);
  if (gives_integers(observation)) {
    cause_ = fmt::format("{} has no NaN or Inf, so the cast gave an ordinary number for it",
                         to_string(observation.result->dtype()));
  }
}

std::string PanicMessage::text(const std::string& dump) const {
  const Observation& observation = event_.observation;
  const Findings& findings = event_.findings;
  const Call& call = observation.call;
  const BadElement& first = *findings.first;
  const bool wrote = observation.result != nullptr;
  const std::string site = to_string(call.site);
  PanicText lines(counts_of(findings));
  lines.add("op", fmt::format("{} on {}", call.describe(), to_string(observation.device)));
  lines.add("label", call.op->label);
  lines.add_site(site, call.site.function);
  lines.add("on", rank_);
  const bool is_in_z = wrote && !gives_integers(observation);
  lines.add("first", fmt::format("{}{} = {}{}", is_in_z ? observation.result_name : "x",
                                 index_.empty() ? "" : to_string(index_), value_text(first.value, DType::f64),
                                 is_in_z ? operands_text(observation, first) : ""));
  lines.add("origin", wrote ? origin_text(observation, first) : "written before this check");
  lines.add("cause", cause_);
  lines.add("source", source_);
  lines.add_inf_counts();
  add_context(lines, event_.context);
  lines.add("dump", dump);
  lines.add_hint(first.inherited() && is_in_z, site.substr(site.rfind('/') + 1));
  return lines.text();
}

}  // namespace opx
