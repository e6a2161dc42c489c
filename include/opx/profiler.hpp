#pragma once

/// @file
/// The profile and its reports, with regions, listeners and ND4J's penalties.
///
/// **Times.** A call's time leaves out any long pause in which another program had the core, unless the call
/// also waited for a file, a lock or other threads. `at`, `item` on an element inside a larger array, and ops
/// on such elements are counted by site, and a reading of the clock is a good part of their time.
///
/// **Callers.** A site's time is exact, and its split among callers is estimated from stacks that are taken
/// as ops end, with no signal or timer. On each thread, opx takes the stacks of a site's first 64 calls with
/// each set of penalties, of every call over about 16 ms, and at random of one call for each 2 to 8 ms of the
/// rest. On a GPU it takes one in 32 after the first 64, and weighs it by its time on the device. A stack has
/// its innermost 64 frames. It lacks a function that ends in a tail call, and a plug-in that has been
/// unloaded.
///
/// **Source lines.** A report quotes a site's line if the compiler was given an absolute path, as CMake does,
/// or `-g1`. It doesn't quote a file that has changed since the build.
///
/// **Files that `OPX_REPORT` names.** The first op that is recorded or panics writes each file with only a
/// note, so that an earlier run's report doesn't pass for this one's. That op also starts a thread that
/// writes the reports, and installs handlers for `std::terminate` and for the signals that end a program.
/// None of this happens unless the environment asks for a report. The files are written again before each
/// site's first `Panic` or `LinalgError` is thrown.
///
/// **Signals.** A report on a signal waits for no GPU, and has only the prices that earlier reports measured.
/// A signal that the program ignores stays ignored. A handler that the program installed before its first op
/// runs after the report is written, though SIGHUP and SIGPIPE then cause no report. A handler that it
/// installs later replaces opx's. It may call opx's, which writes the report and returns, so it must end the
/// program itself.
///
/// **Processes.** A forked child starts with an empty profile. If it runs an op, it writes `r.PID.json`
/// beside its parent's `r.json`, unless the name has `%p`. So does each MPI rank that a signal ends, unless
/// the name has `%p` or `%r`. A program that `exec` starts can't know its parent's file, so give `%p` or use
/// `opx run`.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opx/array.hpp"
#include "opx/execute.hpp"

namespace opx {

/// ND4J's slow access patterns, named as it names them.
enum class Penalty : std::uint8_t {
  non_ews_access,
  strided_access,
  mixed_order,
  tad_non_ews_access,
  tad_strided_access
};

/// Returns a name such as "TAD_NON_EWS_ACCESS".
OPX_API std::string to_string(Penalty penalty);
OPX_API std::ostream& operator<<(std::ostream& stream, Penalty penalty);

namespace profiler {

using opx::Penalty;
using opx::to_string;

/// Returns the penalties, if any, for the layouts of an op's operands. Include its result among them.
OPX_API std::vector<Penalty> penalties(const std::vector<Array>& operands);
/// Returns the penalty, if any, for a reduction of `x` over `axes`. There is at most one.
OPX_API std::vector<Penalty> tad_penalties(const Array& x, const Axes& axes, Site site = Site::here());

namespace detail {
struct ReportAccess;
}  // namespace detail

/// A snapshot of the profile. Every view is made from the JSON. Control characters in a name or a source line
/// are escaped there, and shown as `?` elsewhere.
///
/// The tables follow these rules:
///
/// - A share is of the time of all ops and all access to single elements, not of the wall time.
/// - Medians come from a histogram in steps of 19%. So do the figures of a long op, unless all its calls took
///   over 100 µs.
/// - GB/s counts the elements of the inputs and the result. "Of peak" compares it with the memory's measured
///   speed, only for calls of 8 MiB or more, since smaller arrays stay in the cache.
/// - A file is named by as much of the end of its path as tells it from the others. The page shows the whole
///   path on hovering.
/// - "Callers" splits a site at the nearest frame in which its stacks differ, or else by region.
/// - The call tree goes from `main` down to each op, with regions in brackets. The text keeps its costliest
///   paths, and writes `...` for a long run of frames with no branch.
/// - A chain is listed only if fusing it saves 32 KiB of traffic a call, since a smaller one would be slower
///   fused. Only a finding's saving has been timed.
class OPX_API Report {
 public:
  /// Parses a JSON report, of this release or an earlier one. A text that is cut off, has a key of the wrong
  /// type or isn't a report is a `FormatError`. So is one of over 256 MiB, 4 million lists and objects, or 16
  /// million values.
  static Report from_json(std::string json);

  /// Adds up the reports of several runs or processes. At least one is needed. Rows of the same op, site,
  /// stack or region become one.
  ///
  /// | of a row | the merged report has |
  /// |---|---|
  /// | counts, times, bytes moved, histograms | the sum |
  /// | wall time, peaks, bytes held, limits | the greatest |
  /// | least and greatest times and magnitudes | the widest, with histories matched call for call |
  /// | a site's sample, advice and `priced` | those of the report in which it lost most |
  /// | a panic's counts of NaN and Inf, cause and source | the first report's |
  /// | events | the last 524,288 |
  static Report merge(const std::vector<Report>& reports);

  /// Returns everything that the report holds, for programs.
  [[nodiscard]] std::string json() const { return json_; }
  /// Returns the findings and every table. No line is wider than `columns`, which counts as at least 60. It
  /// shows five findings of each kind, cuts long tables, and leaves lesser columns out of a narrow one.
  [[nodiscard]] std::string text(int columns = 80) const;
  /// Returns the findings, the costliest sites with their callers, and the BLAS calls, in at most 50 lines.
  /// Under `ranges` and `shadow` it has their first rows too. This is what goes to stderr if no file is
  /// named.
  [[nodiscard]] std::string summary(int columns = 80) const;
  /// Returns a self-contained HTML page. Its tables have up to 2000 rows, and sort on a click.
  [[nodiscard]] std::string html() const;
  /// Returns Chrome's trace format, for Perfetto. It has events only if tracing was on, and its time starts
  /// at the first.
  [[nodiscard]] std::string trace() const;
  /// Writes the view that the name ends in: `.txt`, `.json`, `.html` or `.trace.json`. The file holds its old
  /// contents or all of the new. Throws `FormatError`.
  void save(const std::filesystem::path& path) const;

 private:
  friend struct detail::ReportAccess;
  explicit Report(std::string json) : json_(std::move(json)) {}

  std::string json_;
};

/// Returns the counts of all threads, ended ones too, once the ops that are queued on GPUs have run.
///
/// It also times the advice that it has yet to price, on a thread of its own. That draws from no generator of
/// the program's, and is no part of the profile. These are the limits of that timing:
///
/// - The slowest sites go first. No layout is begun after 0.8 s of CPU time, and no other advice after 1 s
///   more. Prices are kept, so a later report goes on where this one stopped.
/// - Calls that took under 1% of the recorded time, or under 0.1 ms, aren't timed. Nor is a host op, an op of
///   more than three arrays, or one that fails on arrays of ones, as a sparse op may.
/// - It takes about 512 MiB at most, or 128 MiB under `OPX_REPORT_EVERY`. A larger call, or one that
///   takes more than 25 ms, is timed at a smaller size, and its saving is then scaled up by the work of
///   the real call.
/// - An operand of 16 KiB or more counts as constant if no recorded op wrote to it, and a few of its elements
///   kept their values. On a GPU opx can't tell, so the advice says "if".
/// - A chain is found only on the CPU, and only if it starts with a call that moves 64 KiB or more. opx keeps
///   each such site's first call and the ops after it, up to 2048 ops in all.
OPX_API Report report();
/// Forgets all counts, drops the listeners, and keeps the mode.
OPX_API void reset();

/// The options of `diff`. A negative or NaN share is a `ConfigError`.
struct DiffOptions {
  /// Time has regressed only if it grew by more than this share of itself.
  double threshold = 0.1;
  /// It must also have grown by more than this share of the earlier run's total.
  double floor = 0.01;
};

/// The result of `diff`.
struct Diff {
  /// Whether the total time or an op's time has regressed, or an op panics that didn't before.
  bool regressed = false;
  /// The verdict, each report's notes, and the ops and sites that changed most.
  std::string text;
};

/// Compares two runs. Ops are matched by name, since lines move between versions. Access to single elements
/// counts as one op, which regresses only by making more calls. Sites have no say in the verdict, and are
/// matched by their source text, then their line, then their function.
///
/// An op's growth in time always counts as far as its bytes grew. Otherwise these parts of it are put down to
/// the machine:
///
/// - Twice the standard error of the differences between its calls, which are paired in order of their times.
///   So a few slow calls, each of up to 20 ms more, are chance.
/// - 15% of its time, up to 20 ms, and 40% more if the later run was paused for over 5% of its time.
/// - The growth of the system's time for page faults, unless more large arrays took fresh memory.
/// - A slower core, up to a doubling. This is twice the slowdown of a fixed loop that opx times
///   as it records. If a report lacks that figure, it is the slowdown that two thirds of the ops share, up to
///   250 ms in all.
OPX_API Diff diff(const Report& before, const Report& after, const DiffOptions& options = {});

/// Whether recorded ops and regions are also kept one by one, for `Report::trace`. An `OPX_REPORT` that names
/// a trace turns it on. The last 65,536 are kept, and each takes a lock. A GPU's op lies on its stream's
/// track, at the times at which the device ran it.
OPX_API void set_tracing(bool on);

/// Names a block of one thread, for reports, traces and panics. Regions nest up to 64 deep, and names are cut
/// at 200 bytes. On a GPU, a region counts the ops that were found finished inside it, so end it with
/// `synchronize()` for exact figures.
class OPX_API Region {
 public:
  explicit Region(std::string_view name);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// An op that has passed its checks and is about to run.
struct OpEvent {
  std::string_view op;
  std::string_view op_class;
  Site site;
  /// The operands that are arrays. Of a list, as for `concatenate`, there may be only the first few.
  std::vector<Array> operands;
  /// All else that `execute` would need, numbers that stand for operands included.
  Attributes options;
  Device device;
};

/// Identifies a listener, for `remove_listener`.
enum class ListenerId : std::uint64_t {};

/// While a mode records, listeners are called in the order in which they were added, on the op's thread.
/// Their own ops are neither recorded nor checked, and what they throw stops the op.
OPX_API ListenerId add_listener(std::function<void(const OpEvent&)> listener);
/// Removes a listener. When this returns, the listener may still be running on another thread.
OPX_API void remove_listener(ListenerId id);

}  // namespace profiler
}  // namespace opx
