#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "profiler/totals.hpp"

namespace opx::profiler {

/// One thread's counts. Only that thread writes them. It takes the lock only to change what a reader of the
/// counters couldn't follow: the set of rows, or a sample.
class ThreadTable {
 public:
  /// `epoch` counts the resets. A table of an earlier one is empty, and its thread clears it when it next
  /// can.
  void record(const CallRecord& call, std::uint64_t epoch);
  void record(const BlasCall& call, const Counts& counts, std::uint64_t epoch);

  void add_to(Totals& totals, std::uint64_t epoch);

 private:
  class SharedCounts {
   public:
    [[nodiscard]] Counts load() const;
    void add(const Counts& more);

   private:
    std::atomic<std::int64_t> calls_{0};
    std::atomic<std::int64_t> ticks_{0};
    std::atomic<std::int64_t> bytes_{0};
  };

  /// By address, so that finding a row compares no text.
  struct Key {
    const char* file = nullptr;
    const char* op = nullptr;
    int line = 0;
    std::uint8_t penalties = 0;

    friend bool operator==(const Key&, const Key&) = default;
  };

  struct Row {
    Key key;
    SharedCounts counts;
    Sample sample;
    SiteKey site;
    std::string function;
    const char* op_class = nullptr;
    PenaltySet penalties;
  };

  /// The slot that holds the key's row, or the empty one that would.
  std::unique_ptr<Row>& slot_of(const Key& key);
  Row& insert(const Key& key, const CallRecord& call);
  void keep_sample(Row& row, const CallRecord& call);
  void clear(std::uint64_t epoch);

  static constexpr std::size_t initial_slots = 64;

  std::mutex mutex_;
  std::uint64_t epoch_ = 0;
  /// Open addressing; at most half full.
  std::vector<std::unique_ptr<Row>> slots_{initial_slots};
  std::size_t row_count_ = 0;
  std::map<BlasCall, SharedCounts> blas_;
};

}  // namespace opx::profiler
