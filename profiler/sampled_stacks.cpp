#include "profiler/sampled_stacks.hpp"

#include <algorithm>
#include <cmath>

namespace opx::profiler {

SampledStacks::SampledStacks() {
  entries_.reserve(most_entries);
  addresses_.reserve(most_addresses);
}

SampledStacks::Entry* SampledStacks::find(const List& list, const StackSample& sample) {
  for (std::uint32_t at = list.head; at != none; at = entries_[at].next) {
    Entry& entry = entries_[at];
    if (!std::ranges::equal(stack_of(entry), sample.stack)) continue;
    if (entry.regions && sample.regions ? *entry.regions == *sample.regions : entry.regions == sample.regions)
      return &entry;
  }
  return nullptr;
}

void SampledStacks::add(List& list, const StackSample& sample, std::int64_t weight) {
  const Counts counts{1, weight};
  if (Entry* const entry = find(list, sample)) {
    entry->counts += counts;
    return;
  }
  // A program may name a new region at each step, which mustn't crowd out its stacks.
  const bool is_half_full = entries_.size() >= most_entries / 2 || addresses_.size() >= most_addresses / 2;
  if (sample.regions && is_half_full) return add(list, {sample.stack}, weight);
  if (entries_.size() == most_entries || addresses_.size() + sample.stack.size() > most_addresses) {
    list.unkept += counts;
    return;
  }
  entries_.push_back({static_cast<std::uint32_t>(addresses_.size()),
                      static_cast<std::uint32_t>(sample.stack.size()), list.head, sample.regions, counts});
  addresses_.insert(addresses_.end(), sample.stack.begin(), sample.stack.end());
  list.head = static_cast<std::uint32_t>(entries_.size() - 1);
}

void SampledStacks::add_to(Totals& totals, const List& list, CallerKey key, std::int64_t ticks) const {
  std::int64_t whole = list.unkept.ticks;
  for (std::uint32_t at = list.head; at != none; at = entries_[at].next) whole += entries_[at].counts.ticks;
  const auto scaled = [&](const Counts& counts) {
    const double share = whole > 0 ? static_cast<double>(counts.ticks) / static_cast<double>(whole) : 1;
    return Counts{counts.calls, std::llround(share * static_cast<double>(ticks))};
  };
  if (list.unkept.calls > 0 || !list.is_used()) caller_row(totals.callers, key) += scaled(list.unkept);
  for (std::uint32_t at = list.head; at != none; at = entries_[at].next) {
    const Entry& entry = entries_[at];
    const std::span<void* const> stack = stack_of(entry);
    key.caller = {{stack.begin(), stack.end()}, entry.regions ? *entry.regions : std::vector<std::string>()};
    caller_row(totals.callers, key) += scaled(entry.counts);
  }
}

void SampledStacks::clear() {
  entries_.clear();
  addresses_.clear();
}

}  // namespace opx::profiler
