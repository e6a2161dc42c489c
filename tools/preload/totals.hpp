#pragma once

#include <array>
#include <compare>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "call.hpp"
#include "sites.hpp"
#include "support/common/panic_text.hpp"

namespace opx::preload {

struct Counts {
  Index calls = 0;
  Index ns = 0;
  Index bytes = 0;
  Index flops = 0;
  Index min_ns = INT64_MAX;
  Index max_ns = 0;

  void operator+=(const Counts& more) {
    *this = {calls + more.calls,
             ns + more.ns,
             bytes + more.bytes,
             flops + more.flops,
             std::min(min_ns, more.min_ns),
             std::max(max_ns, more.max_ns)};
  }
};

/// What tells one row of `blas` from another.
struct BlasKey {
  std::array<Index, 3> sizes{-1, -1, -1};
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
  Index start_ns;
  Index ns;
};

inline constexpr int duration_steps = 4 * 63;

/// The counts of one process.
struct Totals {
  Index start_ns = 0;
  std::string program_json{};
  std::map<const Site*, Counts> sites{};
  std::map<BlasKey, Counts> blas{};
  /// How many calls of a routine took about 2^(step / 4) ns.
  std::map<std::pair<const Routine*, int>, Index> durations{};
  /// The sites are in the order of their first panics.
  std::vector<PanicRecord> panics{};
  std::deque<Event> events{};
  Index dropped_events = 0;
};

/// How far the process has got.
enum class Stage : std::uint8_t { running, signalled, exited };

/// Returns whether the write succeeded. The report of a running process leaves the events out. This neither
/// allocates nor locks, and only one thread at a time may call it.
bool write_json_report(int descriptor, const Totals& totals, Index now_ns, Stage stage);

}  // namespace opx::preload
