#include "executioner/profiling/report_files.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "executioner/config/environment.hpp"
#include "executioner/config/log.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/pricing/measurements.hpp"
#include "executioner/pricing/op_sequences.hpp"
#include "executioner/profiling/listeners.hpp"
#include "executioner/rank_link.hpp"
#include "opx/profiler.hpp"
#include "profiler/shadow_rows.hpp"
#include "profiler/views/file_kinds.hpp"
#include "support/common/variable_syntax.hpp"
#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx {

/// Makes a report from text that needs no validation.
struct profiler::detail::ReportAccess {
  static Report make(std::string json) { return Report(std::move(json)); }
};

namespace {

/// One report is made at a time.
struct Reporting {
  std::mutex mutex;
  bool gpus_closed = false;
  bool has_written = false;
  bool has_written_last = false;
  /// The ranks' reports have been merged, and one rank has written that.
  bool is_merged = false;
};

Reporting& reporting() { return process_wide<Reporting>(); }

const pid_t loading_process = getpid();

// A fork doesn't wait for a report, which may take a second. The child lacks the thread that was making it.
[[maybe_unused]] const int reporting_child_handler = [] {
  reporting();
  return pthread_atfork(nullptr, nullptr, [] {
    std::construct_at(&reporting().mutex);
    reporting().has_written = reporting().has_written_last = reporting().is_merged = false;
  });
}();

/// The caller holds the lock.
profiler::Totals measured_totals(Effort effort = Effort::full) {
  if (effort != Effort::none) record_all_queued();
  profiler::Totals totals = profiler::collect_totals();
  const Settings* const current = loaded_settings.load();
  measure(totals, {current != nullptr ? current->mode.load() | current_mode(*current) : Mode::disabled,
                   !reporting().gpus_closed, effort});
  return totals;
}

int columns_of_stderr() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

profiler::Report report_of(const profiler::Totals& totals) {
  std::string json = profiler::json_report(totals);
  return profiler::detail::ReportAccess::make(rank_link() != nullptr ? rank_link()->annotated(json)
                                                                     : std::move(json));
}

bool has_field(std::string_view pattern, std::string_view field) {
  for (std::size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%', at + 1)) {
    if (pattern.substr(at, 2) == field) return true;
    if (pattern.substr(at, 2) == "%%") ++at;
  }
  return false;
}

/// A file is a rank's own if its name has the process or the rank. stderr is shared.
enum class Destinations : std::uint8_t { all, own, shared };

bool is_own(std::string_view pattern) { return has_field(pattern, "%p") || has_field(pattern, "%r"); }

bool is_by_signal(Occasion occasion) { return occasion.signal != 0; }

/// Whether the file is another process's to write.
bool is_anothers(std::string_view pattern, Occasion occasion) {
  if (getpid() != loading_process) return !has_field(pattern, "%p");
  // When a rank fails, the launcher signals the others, whose reports mustn't replace its own.
  return rank_link() != nullptr && is_by_signal(occasion) && occasion.signal != SIGABRT && !is_own(pattern);
}

/// Turns r.json into r.PID.json if it is another process's to write.
std::filesystem::path report_path(std::string pattern, Occasion occasion) {
  if (is_anothers(pattern, occasion)) {
    const std::size_t dot = pattern.rfind('.');
    const bool is_trace = profiler::view_for(pattern) == profiler::ViewKind::trace;
    pattern.insert(is_trace ? pattern.rfind('.', dot - 1) : dot, ".%p");
  }
  return environment().report_folder / expand_report_pattern(pattern);
}

void deliver(const profiler::Report& report, Destinations destinations, Occasion occasion) {
  const Environment& asked = environment();
  reporting().has_written = true;
  bool to_stderr = asked.report_files.empty() && destinations != Destinations::own;
  for (const std::string& pattern : asked.report_files) {
    if (destinations == (is_own(pattern) ? Destinations::shared : Destinations::own)) continue;
    try {
      report.save(report_path(pattern, occasion));
    } catch (const FormatError& error) {
      print_to_stderr(fmt::format("opx: {}\nHere is the report instead.\n", error.what()));
      to_stderr = true;
    }
  }
  if (to_stderr) {
    // The text stands in for a file that couldn't be written, and is then whole.
    const int columns = columns_of_stderr();
    print_to_stderr(asked.report_files.empty() ? report.summary(columns) : report.text(columns));
  }
}

/// Returns the warning for a report that wasn't written at exit, or an empty string for one that was.
std::string note_on(Occasion occasion) {
  const auto note = [](std::string_view event) {
    return fmt::format("{} {}, so this report may be incomplete.", program_invocation_short_name, event);
  };
  switch (occasion.kind) {
    case Occasion::Kind::period: return note("was still running");
    case Occasion::Kind::thrown_error: return note("was about to throw an error");
    case Occasion::Kind::handled_signal:
      return note(fmt::format("was about to handle SIG{}", sigabbrev_np(occasion.signal)));
    case Occasion::Kind::fatal_signal:
      return note(fmt::format("was ended by SIG{}", sigabbrev_np(occasion.signal)));
    case Occasion::Kind::uncaught_exception: return note("was ended by an uncaught exception");
    case Occasion::Kind::aborting_panic: return note("was ended by a panic");
    default: return "";
  }
}

/// The caller holds the lock, so that no older report replaces a newer one.
void write_reports_locked(Occasion occasion) {
  const bool is_periodic = occasion.kind == Occasion::Kind::period;
  // GPUs are closed as the program exits, and then its last report is near.
  if (reporting().has_written_last || (is_periodic && reporting().gpus_closed)) return;
  reporting().has_written_last = occasion.kind >= Occasion::Kind::fatal_signal;
  if (occasion.kind == Occasion::Kind::exit) reporting().gpus_closed = true;
  profiler::Totals totals = measured_totals(is_by_signal(occasion) ? Effort::none
                                            : is_periodic          ? Effort::sparing
                                                                   : Effort::full);
  // A child that ran no op has nothing to add to its parent's report.
  if (getpid() != loading_process && totals.sites.empty() && totals.panics.empty() && totals.ranges.empty() &&
      !profiler::has_shadow_rows())
    return;
  totals.note = note_on(occasion);
  deliver(report_of(totals), reporting().is_merged ? Destinations::own : Destinations::all, occasion);
}

}  // namespace

bool wants_reports() { return !environment().report_files.empty() || has_report(environment().mode); }

profiler::Report profiler::report() {
  const DefaultFloatMode float_mode;
  const std::lock_guard lock(reporting().mutex);
  return report_of(measured_totals());
}

void profiler::reset() {
  record_all_queued();
  forget_all();
  pricing::forget_sequences();
  forget_shadow_rows();
  if (rank_link() != nullptr) rank_link()->forget_counts();
  drop_listeners();
}

void profiler::set_tracing(bool on) {
  settings();  // The environment is read first, or it would override this later.
  is_tracing = on;
}

void measure_before_teardown() {
  const std::lock_guard lock(reporting().mutex);
  try {
    if (!reporting().gpus_closed && wants_reports()) measured_totals();
  } catch (const std::bad_alloc&) {
    // The report says which sites weren't timed.
  }
  reporting().gpus_closed = true;
}

std::string expand_report_pattern(std::string_view pattern) { return report_file_name(pattern, getpid()); }

void write_rank_reports(const profiler::Report* merged) {
  if (!wants_reports()) return;
  const std::lock_guard lock(reporting().mutex);
  reporting().is_merged = true;
  if (merged != nullptr) deliver(*merged, Destinations::shared, {});
  write_reports_locked({});
}

void write_reports(Occasion occasion) noexcept {
  try {
    if (occasion.kind == Occasion::Kind::exit) print_to_stderr(summary_of_logged());
    if (!wants_reports()) return;
    const std::lock_guard lock(reporting().mutex);
    write_reports_locked(occasion);
  } catch (const std::bad_alloc&) {
    // After any other occasion, a later report may find enough memory.
    if (occasion.kind >= Occasion::Kind::fatal_signal)
      static_cast<void>(std::fputs("opx: there is no memory left for the report.\n", stderr));
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "opx: the report can't be made: %s\n", error.what()));
  }
}

void write_placeholders() noexcept {
  // A report that is being written may be what starts the reporter, and then replaces any placeholder.
  const std::unique_lock lock(reporting().mutex, std::try_to_lock);
  if (!lock || reporting().has_written) return;
  for (const std::string& pattern : environment().report_files) {
    try {
      if (is_anothers(pattern, {}) || (!is_own(pattern) && expand_report_pattern("%r") != "0")) continue;
      const std::filesystem::path path = report_path(pattern, {});
      // The reader of a pipe is to get one report.
      if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) continue;
      profiler::detail::ReportAccess::make(
          profiler::empty_json_report(fmt::format(
              "{} is still running, or ended with no chance to write its report, so its ops are missing.",
              program_invocation_short_name)))
          .save(path);
    } catch (const std::exception&) {
      // The real report says what is wrong.
    }
  }
}

}  // namespace opx
