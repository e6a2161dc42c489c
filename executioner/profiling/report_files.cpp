#include "executioner/report_files.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "executioner/config/environment.hpp"
#include "executioner/profiling/listeners.hpp"
#include "executioner/config/log.hpp"
#include "executioner/pricing/measurements.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/rank_link.hpp"
#include "executioner/config/settings.hpp"
#include "opx/profiler.hpp"
#include "profiler/views/file_kinds.hpp"
#include "support/process/lifetime.hpp"
#include "support/side_thread.hpp"

namespace opx {

/// For text that needs no checking.
struct profiler::detail::ReportAccess {
  static Report make(std::string json) { return Report(std::move(json)); }
};

namespace {

/// As Open MPI, MPICH or Slurm tell a process its rank.
std::string mpi_rank() {
  for (const char* const name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* const rank = std::getenv(name)) return rank;
  }
  return "0";
}

/// One report is made at a time.
struct Reporting {
  std::mutex mutex;
  bool gpus_closed = false;
  bool exiting = false;
  /// The ranks' reports have been merged, and one rank has written that.
  bool is_merged = false;
};

Reporting& reporting() { return process_wide<Reporting>(); }

const pid_t loading_process = getpid();

// A fork doesn't wait for a report, which may take a second. The child lacks the thread that was making it.
[[maybe_unused]] const int reporting_child_handler = [] {
  reporting();
  return pthread_atfork(nullptr, nullptr, [] { std::construct_at(&reporting().mutex); });
}();

/// The caller holds the lock.
profiler::Totals measured_totals(bool sparing = false) {
  record_all_queued();
  profiler::Totals totals = profiler::collect_totals();
  const Settings* const current = loaded_settings.load();
  measure(totals, {current != nullptr ? current->mode.load() | current_mode(*current) : Mode::disabled,
                   !reporting().gpus_closed, sparing});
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

/// A file is a process's own if its name has the process or the rank. stderr is shared.
enum class Destinations : std::uint8_t { all, own, shared };

bool is_own(std::string_view pattern) {
  for (std::size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%', at + 1)) {
    if (pattern.substr(at, 2) == "%p" || pattern.substr(at, 2) == "%r") return true;
    if (pattern.substr(at, 2) == "%%") ++at;
  }
  return false;
}

void deliver(const profiler::Report& report, Destinations destinations) {
  const Environment& asked = environment();
  bool to_stderr = asked.report_files.empty() && destinations != Destinations::own;
  for (const std::string& pattern : asked.report_files) {
    if (destinations == (is_own(pattern) ? Destinations::shared : Destinations::own)) continue;
    try {
      report.save(asked.report_folder / expand_report_pattern(pattern));
    } catch (const FormatError& error) {
      print_to_stderr(fmt::format("opx: {}\nHere is the report instead.\n", error.what()));
      to_stderr = true;
    }
  }
  if (to_stderr) print_to_stderr(report.text(columns_of_stderr()));
}

/// The caller holds the lock, so that no older report replaces a newer one.
void write_reports_locked(bool periodic = false) {
  const profiler::Totals totals = measured_totals(periodic);
  // A child that ran no op mustn't replace its parent's report.
  if (getpid() != loading_process && totals.sites.empty() && totals.panics.empty() && totals.ranges.empty())
    return;
  deliver(report_of(totals), reporting().is_merged ? Destinations::own : Destinations::all);
}

void report_until_exit() {
  for (;;) {
    std::this_thread::sleep_for(environment().report_every);
    const std::lock_guard lock(reporting().mutex);
    if (reporting().exiting) return;
    try {
      write_reports_locked(true);
    } catch (const std::bad_alloc&) {
      // The next may find room.
    }
  }
}

/// The library is unloaded after the host's own static objects, whose ops are thus in the report.
[[gnu::destructor]] void write_reports_at_exit() {
  if (loaded_settings.load() == nullptr) return;
  print_to_stderr(summary_of_logged());
  if (!wants_reports()) return;
  const std::lock_guard lock(reporting().mutex);
  reporting().exiting = reporting().gpus_closed = true;
  write_reports_locked();
}

}  // namespace

bool wants_reports() { return !environment().report_files.empty() || has_report(environment().mode); }

profiler::Report profiler::report() {
  const std::lock_guard lock(reporting().mutex);
  return report_of(measured_totals());
}

void profiler::reset() {
  record_all_queued();
  forget_all();
  if (rank_link() != nullptr) rank_link()->forget_counts();
  drop_listeners();
}

void profiler::set_tracing(bool on) {
  settings();  // The environment has its say first.
  is_tracing = on;
}

void begin_reporting(const Environment& environment) {
  profiler::is_tracing = std::ranges::any_of(environment.report_files, [](const std::string& file) {
    return profiler::view_for(file) == profiler::ViewKind::trace;
  });
  if (environment.report_every.count() == 0) return;
  reporter_is_due = true;
  pthread_atfork(nullptr, nullptr, [] { reporter_is_due = true; });
}

void start_reporter() {
  try {
    if (reporter_is_due.exchange(false)) side_thread(report_until_exit).detach();
  } catch (const std::system_error& error) {
    print_to_stderr(fmt::format("opx: OPX_REPORT_EVERY has no thread: {}.\n", error.code().message()));
  }
}

void measure_before_teardown() {
  const std::lock_guard lock(reporting().mutex);
  if (!reporting().gpus_closed && wants_reports()) measured_totals();
  reporting().exiting = reporting().gpus_closed = true;
}

std::string expand_report_pattern(std::string_view pattern) {
  std::string path;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view pair = pattern.substr(i, 2);
    if (pair == "%p") {
      path += std::to_string(getpid());
    } else if (pair == "%r") {
      path += mpi_rank();
    } else {
      path += pattern[i];
      if (pair != "%%") continue;
    }
    ++i;
  }
  return path;
}

void write_rank_reports(const profiler::Report* merged) {
  if (!wants_reports()) return;
  const std::lock_guard lock(reporting().mutex);
  reporting().is_merged = true;
  if (merged != nullptr) deliver(*merged, Destinations::shared);
  write_reports_locked();
}

void write_reports() {
  if (!wants_reports()) return;
  const std::lock_guard lock(reporting().mutex);
  write_reports_locked();
}

}  // namespace opx
