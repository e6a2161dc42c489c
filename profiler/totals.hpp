#pragma once

// These types hold the merged counts of any number of threads.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "profiler/durations.hpp"
#include "profiler/record.hpp"
#include "support/common/clock.hpp"

namespace opx::profiler {

/// Past this many BLAS rows, all further sizes of a routine share one row.
inline constexpr std::size_t max_blas_rows = 1024;

struct Counts {
  std::int64_t calls = 0;
  std::int64_t ticks = 0;
  std::int64_t bytes = 0;

  Counts& operator+=(const Counts& other) {
    calls += other.calls;
    ticks += other.ticks;
    // A broadcast view can count for any number of bytes.
    if (__builtin_add_overflow(bytes, other.bytes, &bytes)) bytes = INT64_MAX;
    return *this;
  }
};

struct SiteKey {
  std::string file;
  int line = 0;
  std::string op;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const SiteKey&, const SiteKey&) = default;
};

/// What a layout costs.
struct Price {
  bool measured = false;
  double lost_ns = 0;
  std::string advice;
};

/// The calls of a site that were of one `CallKind`.
struct LayoutTotals {
  /// Returns the calls' time without the pauses.
  [[nodiscard]] double working_ns() const {
    return static_cast<double>(std::max<std::int64_t>(ticks - paused_ticks, 0)) *
           Clock::nanoseconds_per_tick();
  }

  std::int64_t calls = 0;
  std::int64_t ticks = 0;
  /// The part of `ticks` by which a few calls far outlasted the others, as in a wait for a paused thread.
  std::int64_t paused_ticks = 0;
  std::int64_t bytes = 0;
  /// For each input array, the calls in which the site had had it before.
  std::array<std::int64_t, 3> repeats{};
  /// The sample of the thread that spent longest on these calls, and that thread's time.
  Sample sample;
  std::int64_t sample_ticks = -1;
  /// Of the size classes that have the same penalties, the slowest has the price of all.
  Price price;
};

/// Advice to call other ops, which starts at a site.
struct Rewrite {
  SiteKey site;
  /// It is "batch", "fuse", or the name of the op that would serve.
  std::string kind;
  std::string advice;
  double calls = 0;
  double ns = 0;
  double lost_ns = 0;
};

struct SiteTotals {
  /// Returns the layout that lost most time. A tie goes to one with penalties, and then to the longest time.
  [[nodiscard]] const LayoutTotals& leading() const {
    return std::ranges::max_element(layouts, {},
                                    [](const auto& entry) {
                                      return std::tuple(entry.second.price.lost_ns,
                                                        entry.first.penalties != 0, entry.second.ticks);
                                    })
        ->second;
  }

  std::string function;
  std::string op_class;
  Counts counts;
  std::int64_t copied_bytes = 0;
  /// How many of the calls had each penalty.
  std::map<Penalty, std::int64_t> penalties;
  std::map<CallKind, LayoutTotals> layouts;
  /// For access to single elements, this is what taking them all at once would save, if that was timed.
  std::optional<double> lost_ns;
};

struct PairTotals {
  std::array<std::string, 2> classes;
  /// The index is a `Link`.
  std::array<std::int64_t, 4> calls{};
};

struct StackKey {
  CallStack frames;
  const char* op = "";
  const char* op_class = "";
  std::vector<Penalty> penalties;

  friend auto operator<=>(const StackKey&, const StackKey&) = default;
};

struct RegionTotals {
  Counts own;
  Counts ops;
};

/// The calls that one caller made to a site. Only sampled stacks go by their penalties too.
struct CallerKey {
  SiteKey site;
  std::uint8_t penalties = 0;
  Caller caller{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const CallerKey&, const CallerKey&) = default;
};

struct Event {
  std::string name;
  const char* op_class;
  /// The file is null for a region.
  const char* file;
  int line;
  int thread;
  std::int64_t started_at;
  std::int64_t ticks;
  /// For work on a device, this has the times.
  std::optional<StreamSpan> span{};
};

/// The row that `call` is counted in.
template <class Rows>
auto& blas_row(Rows& rows, const BlasCall& call) {
  return rows[rows.size() < max_blas_rows || rows.contains(call) ? call : BlasCall{.routine = call.routine}];
}

struct Totals {
  std::map<SiteKey, SiteTotals> sites;
  /// `bytes` are those that were copied. An overflow row has no sizes.
  std::map<BlasCall, Counts> blas;
  std::map<SiteKey, PanicTotals> panics;
  /// Reads and writes of single elements. A write is also an op of `sites`.
  std::map<SiteKey, SiteTotals> elements;
  std::map<SiteKey, SiteTotals> transfers;
  std::map<std::string, Durations> durations;
  std::map<std::array<std::string, 2>, PairTotals> pairs;
  /// How often the second site's op read the first's result, and could have been fused with it.
  std::map<std::array<SiteKey, 2>, std::int64_t> links;
  std::vector<Rewrite> rewrites;
  std::map<StackKey, Counts> stacks;
  /// `calls` are the stacks that were sampled, and `ticks` their share of the site's time.
  std::map<CallerKey, Counts> callers;
  std::map<std::vector<std::string>, RegionTotals> regions;
  std::map<SiteKey, RangeTotals> ranges;
  std::map<CallerKey, RangeTotals> caller_ranges;
  std::deque<Event> events;
  std::int64_t dropped_events = 0;
  /// The time for which calls were preempted. Their own times leave it out.
  std::int64_t paused_ticks = 0;
  /// Each device's peak bandwidth, in bytes a second.
  std::map<std::string, double> peaks;
  std::int64_t since_ns = Clock::nanoseconds();
  /// The time at which the totals were collected.
  std::int64_t until_ns = 0;
  /// A sentence for the reader, or nothing.
  std::string note;
};

/// Returns all threads' counts at this moment.
Totals collect_totals();
std::string json_report(const Totals& totals);
/// Returns a report that has only the note.
std::string empty_json_report(const std::string& note);
void forget_all();

/// Returns what this thread has recorded since it began, which no reset changes.
Counts own_op_counts();
void record_region(const std::vector<std::string>& path, std::int64_t started_at, std::int64_t ticks,
                   Counts ops);

}  // namespace opx::profiler
