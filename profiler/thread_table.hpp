#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "profiler/delays.hpp"
#include "profiler/sampled_stacks.hpp"
#include "profiler/stack_schedule.hpp"
#include "profiler/totals.hpp"

namespace opx::profiler {

/// One thread's counts. Only that thread writes them. It takes the lock only to change what a reader of the
/// counters couldn't follow: the set of rows, a sample, or the sampled stacks.
class ThreadTable {
 public:
  /// `epoch` counts the resets. A table from an earlier epoch reads as empty until its thread clears it.
  /// The first of these returns whether the call's stack is due.
  bool record(const CallRecord& call, std::uint64_t epoch);
  void record(const BlasCall& call, const Counts& counts, std::uint64_t epoch);
  void record(const CallRecord& call, const StackSample& sample);
  void record(const Delays& delays);

  void add_to(Totals& totals, std::uint64_t epoch);

  /// Returns the total of all ops in all epochs. Only the table's own thread may call it.
  [[nodiscard]] Counts running_total() const { return running_total_; }

 private:
  /// With one writer, a load and a store are enough, and cost far less than an atomic addition.
  class Counter {
   public:
    Counter(std::int64_t value = 0) : value_(value) {}
    operator std::int64_t() const { return value_.load(std::memory_order_relaxed); }
    void set(std::int64_t value) { value_.store(value, std::memory_order_relaxed); }
    void operator+=(std::int64_t more) { set(*this + more); }

   private:
    std::atomic<std::int64_t> value_;
  };

  struct SharedCounts {
    [[nodiscard]] Counts load() const { return {calls, ticks, bytes}; }
    void add(const Counts& more);

    Counter calls;
    Counter ticks;
    Counter bytes;
  };

  struct SharedDurations {
    Counter least{INT64_MAX};
    Counter most;
    Counter fault_ticks;
    std::array<Counter, Durations::bin_count> bins;
  };

  /// Keys compare by address, so that finding a row compares no text.
  struct Key {
    const char* file = nullptr;
    const char* op = nullptr;
    int line = 0;
    std::uint8_t penalties = 0;
    /// A write of one element has two rows: one as an op, and one as an element access.
    bool is_op = true;
    std::uint8_t size_class = 0;

    friend bool operator==(const Key&, const Key&) = default;
  };

  struct Row {
    Key key;
    SharedCounts counts;
    StackSchedule schedule;
    Counter copied_bytes;
    std::array<Counter, 3> repeats;
    Counter paused_ticks;
    SharedDurations* durations = nullptr;
    /// The row caches the last pair that it ended, since most sites always follow the same site.
    const Row* predecessor = nullptr;
    Link link = Link::none;
    Counter* pair = nullptr;
    Fuses fuses = Fuses::never;
    /// A call of another size replaces the sample if it outlasts all calls of the sample's size, or once the
    /// row's time has doubled with few of those. So the sample is typical, and changes only O(log n) times.
    Sample sample;
    std::int64_t like_sample = 0;
    std::int64_t ticks_at_sample = 0;
    SiteKey site;
    std::string function;
    const char* op_class = nullptr;
    PenaltySet penalties;
    SampledStacks::List stacks;
  };

  /// Two ops in a row. Only those that could be fused are told apart by their sites.
  struct Pair {
    std::array<const char*, 2> ops;
    std::array<const char*, 2> classes;
    Link link;
    std::array<const Row*, 2> rows{};

    friend auto operator<=>(const Pair&, const Pair&) = default;
  };

  static Key key_of(const CallRecord& call) {
    return {call.site.file,           call.op.name,   call.site.line, call.penalties.bits(),
            call.describe != nullptr, call.size_class};
  }
  /// The slot that holds the key's row, or the empty one that would.
  std::unique_ptr<Row>& slot_of(const Key& key);
  Row& insert(const Key& key, const CallRecord& call);
  void keep_sample(Row& row, const CallRecord& call);
  static void note_pause(Row& row, const CallRecord& call);
  void find_pair(Row& row, Link link);
  void add_rows_to(Totals& totals) const;
  void clear(std::uint64_t epoch);

  static constexpr std::size_t initial_slots = 64;
  /// A scheduler gives another program the core for at least about this long.
  static constexpr std::int64_t shortest_pause_ticks = 1 << 20;
  static constexpr std::size_t most_links = 4096;
  static constexpr unsigned blas_cache_bits = 7;

  std::mutex mutex_;
  std::uint64_t epoch_ = 0;
  /// The table uses open addressing, and is at most half full.
  std::vector<std::unique_ptr<Row>> slots_{initial_slots};
  std::size_t row_count_ = 0;
  std::map<BlasCall, SharedCounts> blas_;
  /// It spares most calls the search of that map, which compares texts.
  std::array<std::pair<const BlasCall, SharedCounts>*, std::size_t{1} << blas_cache_bits> blas_cache_{};
  std::map<const char*, SharedDurations> durations_;
  std::map<Pair, Counter> pairs_;
  std::size_t link_count_ = 0;
  const Row* last_op_ = nullptr;
  Counts running_total_;
  Counter paused_ticks_;
  SampledStacks stacks_;
};

}  // namespace opx::profiler
