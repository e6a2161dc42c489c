#pragma once

#include <array>
#include <atomic>
#include <compare>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "call.hpp"
#include "recent_pairs.hpp"
#include "sites.hpp"
#include "support/common/panic_text.hpp"

namespace opx::preload {

/// Times are in the ticks of `Clock`.
struct Counts {
  Index calls = 0;
  Index ticks = 0;
  Index bytes = 0;
  Index flops = 0;
  Index least_ticks = INT64_MAX;
  Index most_ticks = 0;

  void operator+=(const Counts& more) {
    *this = {calls + more.calls,
             ticks + more.ticks,
             bytes + more.bytes,
             flops + more.flops,
             std::min(least_ticks, more.least_ticks),
             std::max(most_ticks, more.most_ticks)};
  }
};

/// What tells one row of `blas` from another.
struct BlasKey {
  std::array<Index, 3> sizes{-1, -1, -1};
  Index items = 1;
  std::array<Index, 2> increments{};
  std::size_t vectors = 0;
  /// 'C' or 'F' for each matrix, then 0.
  std::array<char, Call::most_operands + 1> orders{};
  bool overflow = false;
  std::string_view routine{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy misreads the comparison with 0 that this implies.
  friend auto operator<=>(const BlasKey&, const BlasKey&) = default;
};

/// A site's first panic, and how many it has had.
struct PanicRecord {
  const Site* site;
  NonFiniteCounts counts;
  std::string origin;
  std::string source;
  Index times = 0;
};

struct Event {
  const Site* site;
  Index thread;
  Index end_ns;
  Index ticks;
};

/// How many calls took about 2^(index / 4) ticks.
using Durations = std::array<Index, 4 * 63 + 1>;

/// A call, as the profile sees it.
struct SeenCall {
  /// The site that makes the call, and the one that it is counted at.
  const Site& native;
  const Site& counted;
  const Arguments& arguments;
  /// The size of a batch, or 1.
  Index items = 1;
  /// Calls with the same fingerprint are counted in the same rows, with the same amounts. It is never 0.
  Word fingerprint = 1U | (hash_of_pair(&counted, items) +
                           native.size_arguments.hash(arguments, native.routine->is_cblas(), native.wide));
};

// Note [Untimed calls]. Two readings of the clock take longer than a tiny call does. So once a site has made
// many tiny calls of one size in a row, only some of them are timed, and the others are taken to last as long
// as the latest timed one. A slow call starts the count again, since a size may be tiny for some values only,
// as when `potrf` fails at its first pivot. An untimed call only adds to a counter in its `Recent`, with no
// lock. `settle` carries that into the rows, before the entry is timed again or evicted and before a report
// is written.

/// The counts of one thread, and of those that had the same object before it.
class ThreadTotals {
 public:
  /// Counts a call that is about to run, if it needn't be timed, and says whether it did. It needs no lock.
  bool add_untimed(const SeenCall& call);
  /// Returns false for a workspace query, which isn't counted.
  bool add(const SeenCall& call, Index ticks);
  /// Brings the rows up to date. Any thread that holds `mutex` may call it.
  void settle();

  std::map<const Site*, Counts> sites;
  /// When there are too many rows, the cheaper half joins its routines' overflow rows.
  std::map<BlasKey, Counts> blas;
  /// The key is the routine's name.
  std::map<std::string_view, Durations> durations;
  /// Only its own thread and the report's writer take this.
  std::mutex mutex;
  std::atomic<bool> has_thread = true;
  std::atomic<bool> is_in_call = false;
  ThreadTotals* next = nullptr;

 private:
  /// Where a call is counted, and its amounts. It spares most calls their signature and the search of the
  /// maps. The pointers of a workspace query are null.
  struct Recent {
    Word fingerprint = 0;
    Index bytes = 0;
    Index flops = 0;
    Counts* site = nullptr;
    Counts* blas = nullptr;
    Durations* durations = nullptr;
    /// Only the entry's own thread writes `calls`, while others may read it.
    Index calls = 0;
    Index settled_calls = 0;
    /// The calls are untimed until there have been this many.
    Index untimed_until = 0;
    /// How many timed calls weren't tiny, and the value of `calls` after the latest of them.
    Index slow_calls = 0;
    Index last_slow_call = 0;
    Index latest_ticks = 0;

    void settle();
  };

  Recent* find_recent(Word fingerprint);
  Recent& add_recent(const SeenCall& seen);
  void fold_cheaper_sizes();

  RecentPairs<Recent, 512> recent_;
};

/// The counts of one process.
struct Totals {
  Index start_ns = 0;
  std::string program_json{};
  /// The list only grows, at its front.
  std::atomic<ThreadTotals*> threads = nullptr;
  /// The sites are in the order of their first panics.
  std::vector<PanicRecord> panics{};
  std::deque<Event> events{};
  Index dropped_events = 0;
  /// Whether the program has handled a signal such as Ctrl-C. It may then end unnoticed, as Python does.
  std::atomic<bool> had_signal = false;

  template <class Visit>
  void for_each_thread(const Visit& visit) const {
    for (ThreadTotals* thread = threads; thread != nullptr; thread = thread->next) visit(*thread);
  }
};

/// How far the process has got.
enum class Stage : std::uint8_t { running, signalled, exited };

/// Returns whether the write succeeded. The report of a running process leaves the events out, until it has
/// had a signal. This neither allocates nor locks, and only one thread at a time may call it. Each thread has
/// rows of its own, which `opx run` merges.
bool write_json_report(int descriptor, const Totals& totals, Index now_ns, Stage stage);

}  // namespace opx::preload
