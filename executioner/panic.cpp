#include "executioner/panic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "array/convert.hpp"
#include "array/state.hpp"
#include "executioner/log.hpp"
#include "executioner/report_files.hpp"
#include "opx/config.hpp"
#include "profiler/record.hpp"
#include "support/lifetime.hpp"

namespace opx {
namespace {

struct Announced {
  std::mutex mutex;
  std::set<std::string> events;
};

const LockedAcrossFork<Announced> announced_fork_lock;

bool is_first(std::string_view event, const Call& call) {
  auto& announced = process_wide<Announced>();
  const std::lock_guard lock(announced.mutex);
  return announced.events.insert(fmt::format("{} {} {}", event, call.op->name, to_string(call.site))).second;
}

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
  bool finite = true;
  for (std::size_t slot = 0; slot < element.operands.size(); ++slot) {
    const std::optional<double>& operand = element.operands[slot];
    if (element.inherits_from(operand)) {
      return fmt::format("inherited: {} already held {}", operand_name(observation, slot),
                         std::isnan(*operand) ? "a NaN" : "an Inf");
    }
    finite = finite && (!operand || std::isfinite(*operand));
  }
  return finite ? "made by this op: its inputs are finite" : "made by this op: its inputs are not NaN";
}

/// A label's control characters must not reach a terminal, or pass for another line of the message.
std::string printable(std::string_view label) {
  std::string text(label);
  std::replace_if(
      text.begin(), text.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return text;
}

std::string explain(const Observation& observation, const Findings& findings, const Dims& index) {
  const Call& call = observation.call;
  const BadElement& first = *findings.first;
  const bool has_nan = findings.nan_count > 0;
  std::string message =
      fmt::format("P.A.N.I.C.! Op.Z() contains {} {} value(s)\n",
                  has_nan ? findings.nan_count : findings.inf_count, has_nan ? "NaN" : "Inf");
  message += fmt::format("  op      {} on {}\n", call.describe(), to_string(observation.device));
  if (!call.op->label.empty()) message += fmt::format("  label   {}\n", printable(call.op->label));
  message += fmt::format("  at      {}{}{}\n", to_string(call.site), *call.site.function == 0 ? "" : " in ",
                         call.site.function);
  const bool wrote = observation.result != nullptr;
  message += fmt::format("  first   {}{} = {}{}\n", wrote ? 'z' : 'x', index.empty() ? "" : to_string(index),
                         value_text(first.value, DType::f64), wrote ? operands_text(observation, first) : "");
  message +=
      fmt::format("  origin  {}\n", wrote ? origin_text(observation, first) : "written before this check");
  if (has_nan && findings.inf_count > 0)
    message += fmt::format("  also    {} Inf value(s)\n", findings.inf_count);
  const std::string site = to_string(call.site);
  return message + fmt::format("  hint    if this is meant, set {}",
                               first.inherited() ? "OPX_PANIC_ON=new"
                                                 : "OPX_PANIC_SKIP=" + site.substr(site.rfind('/') + 1));
}

}  // namespace

/// A site may be named by any number of its path's last parts.
bool is_skipped(const Call& call, const std::vector<std::string>& skip) {
  if (skip.empty()) return false;
  const std::string site = to_string(call.site);
  return std::any_of(skip.begin(), skip.end(), [&](const std::string& entry) {
    return entry == call.op->name || entry == site || site.ends_with('/' + entry);
  });
}

bool is_made_by_element(const Call& call, const Array& result) {
  return call.op->by_element && std::all_of(call.inputs.begin(), call.inputs.end(), [&](const Input& input) {
           return input.array == nullptr ||
                  (input.array->dtype() == result.dtype() &&
                   broadcast_shapes(input.array->shape(), result.shape()) == result.shape());
         });
}

void raise_panic(const Observation& observation, const Findings& findings, const PanicOptions& options) {
  const Call& call = observation.call;
  if (is_skipped(call, options.skip)) return;
  profiler::record_panic(call.op->name, call.op->label, call.site, findings.nan_count, findings.inf_count);
  if (options.action == PanicAction::log && !is_first("log", call)) return;

  const Array& judged = observation.result != nullptr ? *observation.result : *call.inputs[0].array;
  Dims index = unravel(findings.first->index, judged.shape());
  const std::string message = explain(observation, findings, index);
  if (options.action == PanicAction::throw_error) {
    report_before_throwing(call);
    throw Panic(message, call.op->name, call.site, findings.nan_count, findings.inf_count, std::move(index));
  }
  print_to_stderr(message + '\n');
  if (options.action == PanicAction::abort) {
    write_reports();
    std::abort();
  }
}

void report_before_throwing(const Call& call) {
  if (is_first("throw", call)) write_reports();
}

}  // namespace opx
