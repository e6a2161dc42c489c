#include "backends/cpu/order/key_sort.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <vector>

#include "backends/cpu/order/window_sort.hpp"

namespace opx::cpu {
namespace {

template <class Key>
void sort_keys_alone(Key* keys, std::int64_t count) {
  // Highway 1.0.3 asks the kernel for a seed at each call, which takes longer than a short sort.
  if (count <= few_keys) return sort_kernels<Key>().sort_few(keys, count);
  if constexpr (sizeof(Key) == 4) {
    if (try_window_sort(keys, count)) return;
  }
  vqsort(keys, count);
}

/// Each thread picks out and sorts the keys of one range, so there is nothing to merge.
template <class Key>
void sort_keys_in_ranges(Key* keys, std::int64_t count, const Team& team) {
  const SortKernels<Key>& kernels = sort_kernels<Key>();
  std::array<Key, 2048> sample;
  const std::int64_t gap = count / std::ssize(sample);
  // The varying offset keeps the sample from matching a period of the data.
  for (std::int64_t i = 0; i < std::ssize(sample); ++i) sample[i] = keys[i * gap + i * i % gap];
  sort_keys_alone(sample.data(), std::ssize(sample));

  const std::int64_t ranges = team.size();
  const auto lowest_of = [&](std::int64_t range) {
    return range == 0 ? std::numeric_limits<Key>::min() : sample[range * std::ssize(sample) / ranges];
  };
  const std::shared_ptr<Buffer> memory = allocate_host_buffer(static_cast<std::size_t>(count) * sizeof(Key));
  Key* const sorted = reinterpret_cast<Key*>(memory->address());
  team.for_each_range(ranges, [&](std::int64_t first, std::int64_t next) {
    const std::int64_t begin = first == 0 ? 0 : kernels.count_less(keys, count, lowest_of(first));
    const std::int64_t end = next == ranges ? count : kernels.count_less(keys, count, lowest_of(next));
    if (begin == end) return;
    const Key highest = next == ranges ? std::numeric_limits<Key>::max() : lowest_of(next) - 1;
    kernels.copy_between(keys, count, lowest_of(first), highest, sorted + begin, end - begin);
    sort_keys_alone(sorted + begin, end - begin);
  });
  team.for_each_range(count, [&](std::int64_t begin, std::int64_t end) {
    std::copy(sorted + begin, sorted + end, keys + begin);
  });
}

/// Sorts each run of words that tie by its whole keys. Those span a narrower range, so fewer bits are
/// dropped.
template <class Key>
void sort_tied_words(const Key* keys, std::int64_t* words, std::int64_t count, std::int64_t step,
                     std::int64_t position_mask, const Team& team) {
  std::vector<Key> tied;
  std::vector<std::int64_t> order;
  for (std::int64_t begin = 0, end = 1; begin < count; begin = end++) {
    std::int64_t* const run = words + begin * step;
    while (end < count && (words[end * step] ^ *run) <= position_mask) ++end;
    const std::int64_t length = end - begin;
    if (length == 1) continue;
    tied.resize(length);
    for (std::int64_t i = 0; i < length; ++i) tied[i] = keys[(run[i * step] & position_mask) * step];
    if (std::is_sorted(tied.begin(), tied.end())) continue;
    order.resize(length);
    sort_positions(tied.data(), length, order.data(), team);
    for (std::int64_t& place : order) place = run[place * step];
    for (std::int64_t i = 0; i < length; ++i) run[i * step] = order[i];
  }
}

}  // namespace

template <class Key>
void sort_keys(Key* keys, std::int64_t count, const Team& team) {
  if (team.size() > 1 && count >= Team::least_share) return sort_keys_in_ranges(keys, count, team);
  sort_keys_alone(keys, count);
}

template <class Key>
void sort_positions(const Key* keys, std::int64_t count, std::int64_t* positions, const Team& team) {
  const SortKernels<Key>& kernels = sort_kernels<Key>();
  const Packing packing = kernels.pack(keys, positions, count, 0);
  sort_keys(positions, count, team);
  unpack_positions(keys, positions, count, 1, 1, packing, team);
}

template <class Key>
void unpack_positions(const Key* keys, std::int64_t* words, std::int64_t rows, std::int64_t width,
                      std::int64_t lines, Packing packing, const Team& team) {
  const SortKernels<Key>& kernels = sort_kernels<Key>();
  if (packing.dropped_bits > 0 && kernels.has_ties(words, rows * width, width, packing)) {
    for (std::int64_t line = 0; line < lines; ++line)
      sort_tied_words(keys + line, words + line, rows, width, packing.position_mask(), team);
  }
  kernels.unpack(words, rows * width, packing);
}

#define OPX_KEY_SORTS(Key)                                                                            \
  template void sort_keys(Key*, std::int64_t, const Team&);                                           \
  template void sort_positions(const Key*, std::int64_t, std::int64_t*, const Team&);                 \
  template void unpack_positions(const Key*, std::int64_t*, std::int64_t, std::int64_t, std::int64_t, \
                                 Packing, const Team&)

OPX_KEY_SORTS(std::int32_t);
OPX_KEY_SORTS(std::int64_t);

}  // namespace opx::cpu
