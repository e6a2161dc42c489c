#include "executioner/panic/panic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "executioner/config/environment.hpp"
#include "executioner/config/log.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/panic/message.hpp"
#include "executioner/profiling/report_files.hpp"
#include "executioner/profiling/reporter.hpp"
#include "executioner/rank_link.hpp"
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
  /// The sites are in the order of their first panics.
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

/// Counts the panic, and returns whether it is its site's first.
bool note_logged(const PanicEvent& event, const PanicMessage& message) {
  auto& announced = process_wide<Announced>();
  const std::lock_guard lock(announced.mutex);
  const auto found = std::ranges::find(announced.logged, event.context.step.op, &Logged::op);
  if (found != announced.logged.end()) {
    ++found->times;
    return false;
  }
  announced.logged.push_back(
      {event.context.step.op, 1,
       first_panic_text(counts_of(event.findings), message.cause(), message.source())});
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

void raise_panic(const PanicEvent& event) {
  const Call& call = event.observation.call;
  const Findings& findings = event.findings;
  const PanicOptions& options = event.options;
  RankLink* const ranks = is_measuring || is_replaying() ? nullptr : rank_link();
  // A single process would have stopped at the first panic.
  if (ranks != nullptr && options.action == PanicAction::throw_error && ranks->is_holding()) return;
  const PanicMessage message(event, ranks);
  if (!is_replaying()) {
    const PanicContext& context = event.context;
    profiler::record_panic(
        call.op->name, call.site,
        {0,
         findings.nan_count,
         findings.inf_count,
         findings.negative_inf_count,
         call.site.function,
         std::string(call.op->label),
         message.cause(),
         message.source(),
         {context.stack, context.regions ? *context.regions : std::vector<std::string>()}});
  }
  if (options.action == PanicAction::log && !note_logged(event, message)) return;

  const bool dumps = !options.dump.empty() && is_first("dump " + options.dump.string(), call);
  const std::string text = message.text(dumps ? write_dump(event, message.text("")) : "");
  if (options.action == PanicAction::throw_error) {
    Panic panic(text, call.op->name, call.site, findings.nan_count, findings.inf_count, message.index(),
                findings.negative_inf_count, message.cause(), message.source());
    if (ranks != nullptr && ranks->hold(panic)) return;
    report_before_throwing(call);
    throw std::move(panic);
  }
  print_to_stderr(text + '\n');
  if (options.action == PanicAction::abort) {
    write_reports({Occasion::Kind::aborting_panic});
    std::abort();
  }
  start_reporter();
}

std::string summary_of_logged() {
  auto& announced = process_wide<Announced>();
  const std::lock_guard lock(announced.mutex);
  std::vector<LoggedSite> sites;
  sites.reserve(announced.logged.size());
  for (const Logged& site : announced.logged)
    sites.push_back(
        {fmt::format("{} at {}", site.op->name, to_string(site.op->site)), site.times, site.first});
  return logged_summary(sites);
}

void report_before_throwing(const Call& call) {
  if (!is_measuring && !is_replaying()) {
    if (!environment().report_files.empty() && is_first("throw", call))
      write_reports({Occasion::Kind::thrown_error});
    start_reporter();
  }
  // A NaN that waits for the other ranks is the likelier cause.
  if (RankLink* const ranks = is_measuring ? nullptr : rank_link()) ranks->throw_held();
}

}  // namespace opx
