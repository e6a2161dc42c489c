#include "executioner/panic/panic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "executioner/config/log.hpp"
#include "executioner/panic/message.hpp"
#include "executioner/rank_link.hpp"
#include "executioner/report_files.hpp"
#include "executioner/config/settings.hpp"
#include "profiler/record.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

struct Logged {
  const Origin* op;
  std::int64_t times;
  std::string first;
};

struct Announced {
  std::mutex mutex;
  std::set<std::string> events;
  /// In the order of their first panics.
  std::vector<Logged> logged;
};

const LockedAcrossFork<Announced> announced_fork_lock;
[[maybe_unused]] const int logged_child_handler =
    pthread_atfork(nullptr, nullptr, [] { process_wide<Announced>().logged.clear(); });

bool is_first(std::string_view event, const Call& call) {
  auto& announced = process_wide<Announced>();
  const std::lock_guard lock(announced.mutex);
  return announced.events.insert(fmt::format("{} {} {}", event, call.op->name, to_string(call.site))).second;
}

/// Counts it, and says whether it is its site's first.
bool note_logged(const Incident& incident, const PanicMessage& message) {
  auto& announced = process_wide<Announced>();
  const std::lock_guard lock(announced.mutex);
  const auto found = std::ranges::find(announced.logged, incident.scene.step.op, &Logged::op);
  if (found != announced.logged.end()) {
    ++found->times;
    return false;
  }
  std::string first =
      fmt::format("{} NaN and {} Inf", incident.findings.nan_count, incident.findings.inf_count);
  for (const std::string& part : {message.cause(), message.source()})
    first += part.empty() ? "" : "; " + part;
  announced.logged.push_back({incident.scene.step.op, 1, std::move(first)});
  return true;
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

void raise_panic(const Incident& incident) {
  const Call& call = incident.observation.call;
  const Findings& findings = incident.findings;
  const PanicOptions& options = incident.options;
  RankLink* const ranks = is_measuring || is_replaying() ? nullptr : rank_link();
  // One process would have stopped at the first.
  if (ranks != nullptr && options.action == PanicAction::throw_error && ranks->is_holding()) return;
  const PanicMessage message(incident, ranks);
  if (!is_replaying()) {
    profiler::record_panic(
        call.op->name, call.site,
        {0, findings.nan_count, findings.inf_count, findings.negative_inf_count, call.site.function,
         std::string(call.op->label), message.cause(), message.source()});
  }
  if (options.action == PanicAction::log && !note_logged(incident, message)) return;

  const bool dumps = !options.dump.empty() && is_first("dump " + options.dump.string(), call);
  const std::string text = message.text(dumps ? write_dump(incident, message.text("")) : "");
  if (options.action == PanicAction::throw_error) {
    Panic panic(text, call.op->name, call.site, findings.nan_count, findings.inf_count, message.index(),
                findings.negative_inf_count, message.cause(), message.source());
    if (ranks != nullptr && ranks->hold(panic)) return;
    report_before_throwing(call);
    throw std::move(panic);
  }
  print_to_stderr(text + '\n');
  if (options.action == PanicAction::abort) {
    write_reports();
    std::abort();
  }
}

std::string summary_of_logged() {
  auto& announced = process_wide<Announced>();
  const std::lock_guard lock(announced.mutex);
  if (announced.logged.empty()) return "";
  std::string text = fmt::format("opx: {} site(s) panicked, in this order:\n", announced.logged.size());
  for (const Logged& site : announced.logged) {
    text += fmt::format("  {}, {} time(s)\n    first: {}\n",
                        printable(fmt::format("{} at {}", site.op->name, to_string(site.op->site))),
                        site.times, printable(site.first));
  }
  return text;
}

void report_before_throwing(const Call& call) {
  if (!is_measuring && !is_replaying() && is_first("throw", call)) write_reports();
  // A NaN that waits for the other ranks is the likelier cause.
  if (RankLink* const ranks = rank_link()) ranks->throw_held();
}

}  // namespace opx
