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

/// As in "TAD_NON_EWS_ACCESS".
OPX_API std::string to_string(Penalty penalty);
OPX_API std::ostream& operator<<(std::ostream& stream, Penalty penalty);

namespace profiler {

using opx::Penalty;
using opx::to_string;

/// What the layouts of an op's operands, its result among them, are flagged for. Empty for nothing.
OPX_API std::vector<Penalty> penalties(const std::vector<Array>& operands);
/// What a reduction of `x` over `axes` is flagged for: at most one penalty.
OPX_API std::vector<Penalty> tad_penalties(const Array& x, const Axes& axes, Site site = Site::here());

namespace detail {
struct ReportAccess;
}  // namespace detail

/// What had been recorded at one moment.
class OPX_API Report {
 public:
  /// From the text of a JSON report, of this release or an earlier one. Anything else is a `FormatError`.
  static Report from_json(std::string json);

  /// The sum of several runs or processes. At least one is needed.
  static Report merge(const std::vector<Report>& reports);

  [[nodiscard]] std::string json() const { return json_; }
  /// No line is wider than `columns`, which counts as at least 60.
  [[nodiscard]] std::string text(int columns = 80) const;
  /// One page that needs no other file.
  [[nodiscard]] std::string html() const;
  /// In Chrome's trace format, for Perfetto. It has events only if tracing was on.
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
/// second at most to price the flagged sites that it hasn't priced before.
OPX_API Report report();
/// Forgets all counts, drops the listeners, and keeps the mode.
OPX_API void reset();

struct DiffOptions {
  /// Time has regressed if it grew by more than this share of itself,
  double threshold = 0.1;
  /// and by more than this share of the earlier run's total.
  double floor = 0.01;
};

struct Diff {
  /// Time has regressed, in all or for an op, or an op panics that didn't.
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
  /// Those that are arrays. Of a list, as for `concatenate`, there may be only the first few.
  std::vector<Array> operands;
  /// All else that `execute` would need, numbers that stand for operands included.
  Attributes options;
  Device device;
};

enum class ListenerId : std::uint64_t {};

/// While a mode records, listeners are called in the order of their adding, on the op's thread. Their own ops
/// are neither recorded nor checked, and what they throw stops the op.
OPX_API ListenerId add_listener(std::function<void(const OpEvent&)> listener);
/// A call of it on another thread may still be running.
OPX_API void remove_listener(ListenerId id);

}  // namespace profiler
}  // namespace opx
