#pragma once

#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"
#include "backends/plans/order.hpp"

namespace opx::cpu {

/// A sorting network sorts this many lines at once: one in each lane of the widest vector.
template <class Key>
inline constexpr std::int64_t network_lines = max_vector_bytes / sizeof(Key);
/// The network holds at most this many rows in registers.
inline constexpr std::int64_t network_rows = 16;
/// `SortKernels::sort_few` takes at most this many keys.
inline constexpr std::int64_t few_keys = 64;

/// A packed word has a key above a position, so that an unstable sort of such words is a stable one of keys.
struct Packing {
  int position_bits;
  /// The keys' range was too wide for the word by this many bits, which are left out at the low end.
  int dropped_bits;

  [[nodiscard]] std::int64_t position_mask() const { return (std::int64_t{1} << position_bits) - 1; }
};

/// Key is int64_t for elements of 64 bits, and int32_t for the others. The arrays are contiguous.
template <class Key>
struct SortKernels {
  /// With all its lanes in use, the network beats VQSort on lines of up to this length.
  std::int64_t longest_for_network;
  /// Returns whether there is a -0 or a NaN, which `decode` can't restore. x may be `keys`, if it is as wide.
  bool (*encode)(const std::byte* x, Key* keys, std::int64_t count, const formulas::KeyRule& rule);
  /// It overwrites the keys. z may be `keys`, if it is as wide.
  void (*decode)(Key* keys, std::byte* z, std::int64_t count, const formulas::KeyRule& rule);
  /// The position of key i is `i >> lane_bits`.
  Packing (*pack)(const Key* keys, std::int64_t* words, std::int64_t count, int lane_bits);
  /// Whether any two words that are `step` apart differ only in their positions.
  bool (*has_ties)(const std::int64_t* words, std::int64_t count, std::int64_t step, Packing packing);
  /// Leaves only the positions.
  void (*unpack)(std::int64_t* words, std::int64_t count, Packing packing);
  /// Sorts each column of `length` rows of `network_lines` keys. The memory is aligned, and has room for a
  /// number of rows that is a power of two and at least `network_rows`.
  void (*sort_columns)(Key* rows, std::int64_t length);
  /// These two turn `network_lines` lines, of at least as many keys, into such rows and back. Where the lines
  /// overlap, the one that starts later is written last.
  void (*load_columns)(const Key* const* lines, std::int64_t length, Key* rows);
  void (*store_columns)(const Key* rows, std::int64_t length, Key* const* lines);
  /// Copies the keys that are less than `pivot` to the start of z, and the others to its end. Returns the
  /// number of the former. There are at least twice `network_lines` keys. It is null without AVX-512.
  std::int64_t (*partition)(const Key* keys, std::int64_t count, Key pivot, Key* z);
  void (*sort_few)(Key* keys, std::int64_t count);
  /// Lowers `minima[i % width]` to key i where that is less. `width` is a multiple of `network_lines`.
  void (*fold_minima)(const Key* keys, std::int64_t count, Key* minima, std::int64_t width);
  /// Returns the position of the first key from `first` on that is at most `bound`, or else `count`.
  std::int64_t (*find_at_most)(const Key* keys, std::int64_t first, std::int64_t count, Key bound);
  std::int64_t (*count_less)(const Key* keys, std::int64_t count, Key bound);
  /// Copies the keys from `low` to `high`, both included, of which there are `wanted`.
  void (*copy_between)(const Key* keys, std::int64_t count, Key low, Key high, Key* z, std::int64_t wanted);
};

template <class Key>
const SortKernels<Key>& sort_kernels();
template <>
const SortKernels<std::int32_t>& sort_kernels();
template <>
const SortKernels<std::int64_t>& sort_kernels();

}  // namespace opx::cpu
