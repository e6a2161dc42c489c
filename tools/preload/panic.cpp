#include "panic.hpp"

#include <cstdlib>

#include "host.hpp"
#include "profile.hpp"
#include "settings.hpp"

namespace opx::preload {
namespace {

using std::to_string;

/// Control characters in a file's name must not reach a terminal.
std::string caller_text(const Site& site) {
  std::string text = site.function.empty() ? site.place : site.place + " in " + site.function;
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return text;
}

std::string call_text(const Call& call) {
  std::string sizes;
  for (const auto& [name, size] : {std::pair{"m=", call.m}, {"n=", call.n}, {"k=", call.k}}) {
    if (size >= 0) sizes += (sizes.empty() ? "" : ", ") + (name + to_string(size));
  }
  return call.routine.name + ('(' + sizes) + "), called as " + call.routine.symbol;
}

std::string element_text(const Findings& findings) {
  const Flawed& first = findings.first;
  const Storage storage = findings.result->region.shape.storage;
  std::string text = findings.result->name;
  if (!findings.result->is_scalar) {
    const bool is_matrix = storage != Storage::vector && storage != Storage::list;
    text += '[' + to_string(first.row) + (is_matrix ? ", " + to_string(first.column) : "") + ']';
  }
  return text + ((first.flaws & nan_flaw) != 0 ? " = nan" : first.negative_inf ? " = -inf" : " = inf");
}

bool is_inherited(const Findings& findings) {
  return findings.source != nullptr && (findings.first.flaws & ~findings.source_flaws & nan_flaw) == 0;
}

std::string origin_text(const Findings& findings) {
  if (findings.source == nullptr) return "made by this op: its inputs are finite";
  const std::string source = findings.source->name;
  if (!is_inherited(findings))
    return "made by this op: its inputs are not NaN, but " + source + " held an Inf";
  return "inherited: " + source + " already held " +
         ((findings.source_flaws & nan_flaw) != 0 ? "a NaN" : "an Inf");
}

std::string explain(const Site& site, const Call& call, const Findings& findings) {
  const bool has_nan = findings.nan_count > 0;
  std::string message =
      "P.A.N.I.C.! Op.Z() contains " +
      (has_nan ? to_string(findings.nan_count) + " NaN" : to_string(findings.inf_count) + " Inf") +
      " value(s)\n";
  message += "  op      " + call_text(call) + '\n';
  message += "  at      " + caller_text(site) + '\n';
  message += "  first   " + element_text(findings) + '\n';
  message += "  origin  " + origin_text(findings) + '\n';
  if (has_nan && findings.inf_count > 0)
    message += "  also    " + to_string(findings.inf_count) + " Inf value(s)\n";
  message += "  hint    if this is meant, set ";
  message += is_inherited(findings) ? "OPX_PANIC_ON=new" : std::string("OPX_PANIC_SKIP=") + call.routine.name;
  return message + '\n';
}

}  // namespace

void raise_panic(const Site& site, const Call& call, const Findings& findings) {
  const KeepHostState kept;
  const PanicRecord record{findings.nan_count, findings.inf_count, findings.negative_inf_count,
                           origin_text(findings)};
  if (record_panic(site, record)) print(explain(site, call, findings));
  if (settings().logs) return;
  finish_profile();
  std::abort();
}

std::string panic_summary(const Totals& totals) {
  if (totals.panics.empty()) return "";
  std::string text = "opx: BLAS calls panicked at " + to_string(totals.panics.size()) + " site(s)\n";
  for (const auto& [site, panic] : totals.panics)
    text += "  " + to_string(panic.count) + " time(s): " + site->routine->name + " at " + caller_text(*site) +
            '\n';
  return text;
}

}  // namespace opx::preload
