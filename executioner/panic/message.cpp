#include "executioner/panic/message.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "array/elements/convert.hpp"
#include "executioner/cause.hpp"

namespace opx {
namespace {

std::string value_text(double value, DType dtype) {
  const DType shown = dtypes::floats.has(dtype) ? dtype : DType::f64;
  Constant constant{};
  convert_element(&value, DType::f64, constant.bytes.data(), shown);
  return to_string(constant, shown);
}

const char* operand_name(const Observation& observation, std::size_t slot) {
  const Op& op = *observation.call.op;
  const std::size_t place = slot < input_slots ? observation.operand_in_slot[slot] : slot;
  if (op.variadic || place < op.operand_count()) return op.operand_name(place);
  return place == 2 ? "out" : "alpha or beta";
}

/// The operand, if the element has one value from it, and that value is real.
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
    return fmt::format("inherited: {} already held {}", operand_name(observation, *parent),
                       std::isnan(element.operands[*parent].value_or(0)) ? "a NaN" : "an Inf");
  }
  const bool finite = std::all_of(element.operands.begin(), element.operands.end(),
                                  [](const auto& operand) { return std::isfinite(operand.value_or(0)); });
  const std::string_view op = observation.call.op->name;
  if (op == "nansum" || op == "nanmean") return "made by this op, of the values that it doesn't skip";
  return finite ? "made by this op: its inputs are finite" : "made by this op: its inputs are not NaN";
}

/// Of the operand that the element inherits from or, for a NaN that the op made, of one that held an Inf.
std::string source_text(const Incident& incident) {
  const BadElement& element = *incident.findings.first;
  const auto text = [&](double value, const char* name, const Origins& origins) {
    return fmt::format("the {} in {} {}", std::isnan(value) ? "NaN" : "Inf", name,
                       story_text(origins[flaw_of(value)]));
  };
  if (incident.observation.result == nullptr) return text(element.value, "x", incident.ancestry[x_slot]);
  const std::optional<std::size_t> parent = element.parent();
  for (std::size_t slot = parent.value_or(0); slot < element.operands.size(); ++slot) {
    const std::optional<double>& operand = element.operands[slot];
    if (operand && (parent || std::isinf(*operand)))
      return text(*operand, operand_name(incident.observation, slot), incident.ancestry[slot]);
  }
  return "";
}

std::string signs_text(const Findings& findings) {
  return fmt::format("{} +Inf and {} -Inf", findings.inf_count - findings.negative_inf_count,
                     findings.negative_inf_count);
}

/// Lines under labels.
class LabelledLines {
 public:
  /// Nothing for an empty text.
  void add(std::string_view label, std::string_view text) {
    if (!text.empty()) all += fmt::format("\n  {:<8}{}", label, printable(text));
  }
  void add_each(std::string_view label, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) add(std::exchange(label, ""), text);
  }

  std::string all;
};

void add_scene(LabelledLines& lines, const Scene& scene) {
  constexpr std::size_t most_frames = 12;
  lines.add("call", fmt::format("number {} of this site on this thread", scene.step.number));
  if (scene.regions) lines.add("region", fmt::to_string(fmt::join(*scene.regions, " > ")));
  std::vector<std::string> earlier;
  for (const Origin* const op : scene.earlier) {
    if (op != nullptr) earlier.push_back(fmt::format("{} at {}", op->name, to_string(op->site)));
  }
  lines.add_each("after", earlier);
  std::vector<std::string> frames = frame_names(scene.stack);
  if (frames.size() > most_frames) {
    frames[most_frames - 1] = fmt::format("and {} more", frames.size() - most_frames + 1);
    frames.resize(most_frames);
  }
  lines.add_each("stack", frames);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe(text);
  std::replace_if(
      safe.begin(), safe.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return safe;
}

PanicMessage::PanicMessage(const Incident& incident, const RankLink* ranks)
    : incident_(incident), source_(source_text(incident)) {
  const Observation& observation = incident.observation;
  const BadElement& first = *incident.findings.first;
  const bool wrote = observation.result != nullptr;
  index_ = unravel(first.index, (wrote ? observation.result : observation.call.inputs[0].array)->shape());
  if (ranks != nullptr) {
    index_ = ranks->global_index(index_);
    rank_ = ranks->describe_rank();
  }
  if (wrote && !first.inherited()) cause_ = likely_cause(observation, first);
}

std::string PanicMessage::text(const std::string& dump) const {
  const Observation& observation = incident_.observation;
  const Findings& findings = incident_.findings;
  const Call& call = observation.call;
  const BadElement& first = *findings.first;
  const bool has_nan = findings.nan_count > 0;
  const bool wrote = observation.result != nullptr;
  const std::string site = to_string(call.site);
  LabelledLines lines{fmt::format("P.A.N.I.C.! Op.Z() contains {} {} value(s)",
                                  has_nan ? findings.nan_count : findings.inf_count,
                                  has_nan ? "NaN" : "Inf")};
  lines.add("op", fmt::format("{} on {}", call.describe(), to_string(observation.device)));
  lines.add("label", call.op->label);
  lines.add("at", *call.site.function == 0 ? site : fmt::format("{} in {}", site, call.site.function));
  lines.add("on", rank_);
  lines.add("first",
            fmt::format("{}{} = {}{}", wrote ? 'z' : 'x', index_.empty() ? "" : to_string(index_),
                        value_text(first.value, DType::f64), wrote ? operands_text(observation, first) : ""));
  lines.add("origin", wrote ? origin_text(observation, first) : "written before this check");
  lines.add("cause", cause_);
  lines.add("source", source_);
  if (has_nan && findings.inf_count > 0)
    lines.add("also", fmt::format("{} Inf value(s): {}", findings.inf_count, signs_text(findings)));
  if (!has_nan) lines.add("signs", signs_text(findings));
  add_scene(lines, incident_.scene);
  lines.add("dump", dump);
  lines.add("hint", "if this is meant, set " + (first.inherited()
                                                    ? "OPX_PANIC_ON=new"
                                                    : "OPX_PANIC_SKIP=" + site.substr(site.rfind('/') + 1)));
  return lines.all;
}

}  // namespace opx
