#include "backends/cpu/indexing/index_groups.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace opx::cpu {

IndexGroups::IndexGroups(const std::int64_t* indices, std::int64_t begin, std::int64_t end,
                         std::int64_t extent) {
  // A table finds an index's group. It is hashed if an entry for each index would take too long to clear.
  const std::int64_t count = end - begin;
  const bool is_hashed = extent / 16 > count;
  const int hash_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) + 2;
  const std::int64_t entries = is_hashed ? std::int64_t{1} << hash_bits : extent;
  const std::int64_t most_groups = std::min(count, extent);
  memory_ = allocate_host_buffer(static_cast<std::size_t>(2 * count + 2 * most_groups + 1 + entries) *
                                 sizeof(std::int64_t));
  std::int64_t* const positions = positions_ = reinterpret_cast<std::int64_t*>(memory_->address());
  std::int64_t* const group_at = positions + count;
  std::int64_t* const distinct = indices_ = group_at + count;
  starts_ = distinct + most_groups;
  std::int64_t* const ends = starts_ + 1;
  std::int64_t* const table = ends + most_groups;
  std::fill_n(starts_, most_groups + 1, 0);
  std::fill_n(table, entries, -1);

  std::int64_t groups = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    std::int64_t index = indices[begin + i];
    if (!wrap_into(extent, index)) return;
    std::int64_t entry = index;
    if (is_hashed) {
      constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15U;
      entry = static_cast<std::int64_t>(static_cast<std::uint64_t>(index) * golden_ratio >> (64 - hash_bits));
      while (table[entry] >= 0 && distinct[table[entry]] != index) entry = (entry + 1) & (entries - 1);
    }
    // Whether an index is new can't be predicted, so this has no branch.
    const std::int64_t known = table[entry];
    const std::int64_t all_ones_if_new = known >> 63;
    const std::int64_t group = known + ((groups + 1) & all_ones_if_new);
    groups -= all_ones_if_new;
    table[entry] = group_at[i] = group;
    distinct[group] = index;
    ++ends[group];
  }
  for (std::int64_t group = 0, start = 0; group < groups; ++group) start += std::exchange(ends[group], start);
  for (std::int64_t i = 0; i < count; ++i) positions[ends[group_at[i]]++] = begin + i;
  size_ = groups;
}

std::int64_t IndexGroups::first_after(std::int64_t positions) const {
  return std::lower_bound(starts_, starts_ + size_, positions) - starts_;
}

}  // namespace opx::cpu
