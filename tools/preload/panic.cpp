#include "panic.hpp"

#include <cstdlib>

#include "profile.hpp"
#include "program_state.hpp"
#include "settings.hpp"
#include "support/common/plain_text.hpp"

namespace opx::preload {
namespace {

using std::to_string;

std::string call_text(const Call& call) {
  std::string sizes;
  for (const auto& [name, size] : {std::pair{"m=", call.m}, {"n=", call.n}, {"k=", call.k}}) {
    if (size >= 0) sizes += (sizes.empty() ? "" : ", ") + (name + to_string(size));
  }
  return call.routine.name + ('(' + sizes) + "), called as " + call.routine.symbol;
}

std::string element_text(const RoutineFindings& findings) {
  const NonFiniteElement& first = findings.first;
  const Storage storage = findings.result->region.shape.storage;
  std::string text = findings.result->name;
  if (!findings.result->is_scalar) {
    const bool is_matrix = storage != Storage::vector && storage != Storage::list;
    text += '[' + to_string(first.row) + (is_matrix ? ", " + to_string(first.column) : "") + ']';
  }
  return text + ((first.non_finites & nan_bit) != 0 ? " = nan" : first.negative_inf ? " = -inf" : " = inf");
}

bool is_inherited(const RoutineFindings& findings) {
  return findings.source != nullptr &&
         (findings.first.non_finites & ~findings.source_non_finites & nan_bit) == 0;
}

std::string origin_text(const RoutineFindings& findings) {
  if (!is_inherited(findings)) return made_origin(findings.source == nullptr);
  return inherited_origin(findings.source->name, (findings.source_non_finites & nan_bit) != 0);
}

/// The origin of an inherited value names its operand already.
std::string source_text(const RoutineFindings& findings) {
  if (findings.source == nullptr || is_inherited(findings)) return "";
  return std::string(findings.source->name) + " held an Inf";
}

std::string explain(const PanicRecord& panic, const Call& call, const RoutineFindings& findings, Index item) {
  PanicText lines(panic.counts);
  lines.add("op", call_text(call));
  lines.add_site(panic.site->place(), panic.site->function);
  lines.add("first", element_text(findings) + (item < 0 ? "" : ", in item " + to_string(item)));
  lines.add("origin", panic.origin);
  lines.add("source", panic.source);
  lines.add_inf_counts();
  lines.add_hint(is_inherited(findings), call.routine.name);
  return plain_lines(lines.text()) + '\n';
}

}  // namespace

void panic_if_found(const Site& site, const Call& call, PanicCheck& check, Index item) {
  const auto found = check.verdict(call, settings().watched, settings().only_new);
  if (!found) return;
  const RoutineFindings& findings = *found;
  const KeepProgramState kept;
  const PanicRecord panic{&site, findings.counts, origin_text(findings), source_text(findings)};
  if (record_panic(panic)) print(explain(panic, call, findings, item));
  if (settings().logs) return;
  finish_profile();
  std::abort();
}

std::string panic_summary(const Totals& totals) {
  std::vector<LoggedSite> sites;
  sites.reserve(totals.panics.size());
  for (const PanicRecord& panic : totals.panics) {
    sites.push_back({panic.site->routine->name + (" at " + panic.site->place()), panic.times,
                     first_panic_text(panic.counts, "", panic.source)});
  }
  return plain_lines(logged_summary(sites));
}

}  // namespace opx::preload
