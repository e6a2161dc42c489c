#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "backends/cpu/indexing/gather_bits.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "backends/plans/compact.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

using Mask = std::span<const std::uint8_t>;
/// The selected positions, counted from the start of their block.
using Selected = std::span<const std::uint16_t>;

std::int64_t count_in(Mask mask) {
  std::uint16_t count = 0;  // A narrow counter gives a vector more lanes.
  for (const std::uint8_t flag : mask) count += flag != 0 ? 1 : 0;
  return count;
}

/// Avoids a branch on each flag, since that would be unpredictable.
std::size_t find_selected(Mask mask, std::uint16_t* selected) {
  std::size_t found = 0;
  const auto consider = [&](std::size_t position) {
    selected[found] = static_cast<std::uint16_t>(position);
    found += mask[position] != 0 ? 1 : 0;
  };
  constexpr std::size_t group = 16;
  std::size_t first = 0;
  for (; first + group <= mask.size(); first += group) {
    std::array<std::uint64_t, 2> flags{};
    std::memcpy(flags.data(), &mask[first], group);
    if ((flags[0] | flags[1]) == 0) continue;
    for (std::size_t i = 0; i < group; ++i) consider(first + i);
  }
  for (; first < mask.size(); ++first) consider(first);
  return found;
}

/// Divides only where a position enters another row.
void write_coordinates(const CompactPlan& plan, std::int64_t first, Selected selected, std::int64_t* z) {
  const bool innermost = plan.divisor == 1;
  const std::int64_t row_length = innermost ? plan.extent : plan.divisor;
  const std::int64_t extent = plan.extent;
  std::int64_t row_end = 0;
  std::int64_t coordinate = 0;
  for (const std::uint16_t offset : selected) {
    const std::int64_t position = first + offset;
    if (position >= row_end) {
      const std::int64_t row = position / row_length;
      row_end = (row + 1) * row_length;
      if (!innermost) coordinate = row % extent;
    }
    *z++ = innermost ? position - (row_end - row_length) : coordinate;
  }
}

void write_values(const CompactPlan& plan, std::int64_t first, Selected selected, std::int64_t written) {
  visit_bits(plan.z.dtype, [&]<class T>(T /*type*/) {
    const std::int64_t step = plan.x_step;
    const T* const x = reinterpret_cast<const T*>(address_of(plan.x)) + first * step;
    T* z = reinterpret_cast<T*>(address_of(plan.z)) + written;
    for (const std::uint16_t offset : selected) *z++ = x[offset * step];
  });
}

void run_block(const CompactPlan& plan, std::int64_t block) {
  const std::int64_t first = block * CompactPlan::block;
  const Mask mask(reinterpret_cast<const std::uint8_t*>(address_of(plan.mask)) + first,
                  static_cast<std::size_t>(std::min(CompactPlan::block, plan.size - first)));
  if (plan.kind == CompactKind::count) {
    reinterpret_cast<std::int64_t*>(address_of(plan.z))[block] = count_in(mask);
    return;
  }
  const auto* const ends = reinterpret_cast<const std::int64_t*>(address_of(plan.ends));
  const std::int64_t written = block > 0 ? ends[block - 1] : 0;
  const auto count = static_cast<std::size_t>(ends[block] - written);
  if (count == 0) return;
  std::array<std::uint16_t, CompactPlan::block> offsets;
  const Selected selected(offsets.data(), std::min(count, find_selected(mask, offsets.data())));
  if (plan.kind == CompactKind::values) return write_values(plan, first, selected, written);
  write_coordinates(plan, first, selected, reinterpret_cast<std::int64_t*>(address_of(plan.z)) + written);
}

}  // namespace

template <>
Outcome run(const CompactPlan& plan, const RunOptions& options) {
  const Team team(Team::worth(plan.size, options.threads));
  team.for_each_range(divide_up(plan.size, CompactPlan::block), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t block = begin; block < end; ++block) run_block(plan, block);
  });
  return {};
}

}  // namespace opx::cpu
