#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "profiler/totals.hpp"

namespace opx::profiler {

/// The stacks that one thread has sampled, in a list for each of its rows. All memory is reserved at the
/// start, so that no op allocates for a new caller. Its pages are touched only as it fills.
class SampledStacks {
 public:
  /// One row's samples.
  struct List {
    [[nodiscard]] bool is_used() const { return head != none || unkept.calls > 0; }

    /// The index of the first entry.
    std::uint32_t head = none;
    /// The samples for which there was no room.
    Counts unkept;
  };

  SampledStacks();

  void add(List& list, const StackSample& sample, std::int64_t weight);
  /// Shares the row's `ticks` among its callers, by their weights. `key` has all but the caller.
  void add_to(Totals& totals, const List& list, CallerKey key, std::int64_t ticks) const;
  /// The lists must be dropped too.
  void clear();

 private:
  struct Entry {
    /// The stack's place among `addresses_`.
    std::uint32_t start;
    std::uint32_t depth;
    std::uint32_t next;
    std::shared_ptr<const std::vector<std::string>> regions;
    /// Its calls are samples, and its ticks their weight.
    Counts counts;
  };

  [[nodiscard]] std::span<void* const> stack_of(const Entry& entry) const {
    return {addresses_.data() + entry.start, entry.depth};
  }
  /// Returns null if the list has no such entry.
  Entry* find(const List& list, const StackSample& sample);

  static constexpr std::uint32_t none = UINT32_MAX;
  static constexpr std::size_t most_entries = 2048;
  static constexpr std::size_t most_addresses = 16 * most_entries;

  std::vector<Entry> entries_;
  std::vector<void*> addresses_;
};

}  // namespace opx::profiler
