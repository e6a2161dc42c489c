#pragma once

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

/// A snapshot of the profile.
class OPX_API Report {
 public:
  /// Parses a JSON report, of this release or an earlier one. Anything else is a `FormatError`.
  static Report from_json(std::string json);

  /// Adds up the reports of several runs or processes. At least one is needed.
  static Report merge(const std::vector<Report>& reports);

  [[nodiscard]] std::string json() const { return json_; }
  /// Returns the findings and every table. No line is wider than `columns`, which counts as at least 60.
  [[nodiscard]] std::string text(int columns = 80) const;
  /// Returns the findings, the costliest sites with their callers, and the BLAS calls, in at most 50 lines.
  /// This is what goes to stderr if no file is named.
  [[nodiscard]] std::string summary(int columns = 80) const;
  /// Returns a self-contained HTML page.
  [[nodiscard]] std::string html() const;
  /// Returns Chrome's trace format, for Perfetto. It has events only if tracing was on.
  [[nodiscard]] std::string trace() const;
  /// Writes the view that the name ends in: `.txt`, `.json`, `.html` or `.trace.json`. The file holds its old
  /// contents or all of the new. Throws `FormatError`.
  void save(const std::filesystem::path& path) const;

 private:
  friend struct detail::ReportAccess;
  explicit Report(std::string json) : json_(std::move(json)) {}

  std::string json_;
};

/// The counts of all threads, ended ones too. It waits for the ops that are queued on GPUs, and takes about a
/// second at most to measure the cost of flagged sites that it hasn't measured before.
OPX_API Report report();
/// Forgets all counts, drops the listeners, and keeps the mode.
OPX_API void reset();

struct DiffOptions {
  /// Time has regressed only if it grew by more than this share of itself.
  double threshold = 0.1;
  /// It must also have grown by more than this share of the earlier run's total.
  double floor = 0.01;
};

struct Diff {
  /// Whether the total time or an op's time has regressed, or an op panics that didn't before.
  bool regressed = false;
  std::string text;
};

OPX_API Diff diff(const Report& before, const Report& after, const DiffOptions& options = {});

/// Whether recorded ops and regions are also kept one by one, for `Report::trace`. An `OPX_REPORT` that names
/// a trace turns it on.
OPX_API void set_tracing(bool on);

/// Names a block of one thread, for reports, traces and panics. Regions nest.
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

enum class ListenerId : std::uint64_t {};

/// While a mode records, listeners are called in the order in which they were added, on the op's thread.
/// Their own ops are neither recorded nor checked, and what they throw stops the op.
OPX_API ListenerId add_listener(std::function<void(const OpEvent&)> listener);
/// When this returns, the listener may still be running on another thread.
OPX_API void remove_listener(ListenerId id);

}  // namespace profiler
}  // namespace opx
