// These loops turn elements into integer keys and back, and sort short lines of keys.

#include "backends/cpu/order/kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/order/kernels.cpp"
#include <hwy/foreach_target.h>
// Highway itself must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Key>
struct KeyLoops {
  using D = hn::ScalableTag<Key>;
  using V = hn::Vec<D>;
  using Limits = std::numeric_limits<Key>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());
  static constexpr std::int64_t width = network_lines<Key>;

  static HWY_INLINE V top_of(std::int64_t word) {
    return hn::Set(D(), static_cast<Key>(word >> (64 - 8 * sizeof(Key))));
  }

  /// `x` may be `z`.
  template <class Change>
  static HWY_INLINE void change_each(const Key* x, Key* z, std::int64_t count, const Change& change) {
    std::int64_t i = 0;
    for (; i + lanes <= count; i += lanes) hn::StoreU(change(hn::LoadU(D(), x + i)), D(), z + i);
    if (i == count) return;
    HWY_ALIGN Key last[lanes] = {};
    std::memcpy(last, x + i, static_cast<std::size_t>(count - i) * sizeof(Key));
    hn::Store(change(hn::Load(D(), last)), D(), last);
    std::memcpy(z + i, last, static_cast<std::size_t>(count - i) * sizeof(Key));
  }

  template <class Bits>
  static void widen(const std::byte* x, Key* HWY_RESTRICT keys, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i)
      keys[i] =
          static_cast<Key>(std::uint32_t{reinterpret_cast<const Bits*>(x)[i]} << (32 - 8 * sizeof(Bits)));
  }

  template <class Bits>
  static void narrow(const Key* HWY_RESTRICT keys, std::byte* z, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i)
      reinterpret_cast<Bits*>(z)[i] = static_cast<Bits>(keys[i] >> (32 - 8 * sizeof(Bits)));
  }

  /// Gives the bits of `formulas::sort_key`.
  static bool encode(const std::byte* x, Key* keys, std::int64_t count, const formulas::KeyRule& rule) {
    if constexpr (sizeof(Key) == 4) {
      if (rule.element_bytes == 1) widen<std::uint8_t>(x, keys, count);
      if (rule.element_bytes == 2) widen<std::uint16_t>(x, keys, count);
    }
    const Key* const words = rule.element_bytes < 4 ? keys : reinterpret_cast<const Key*>(x);
    const V flip = top_of(rule.flip);
    if (rule.infinity == 0) {
      if (rule.flip != 0 || words != keys)
        change_each(words, keys, count, [&](V word) HWY_ATTR { return hn::Xor(word, flip); });
      return false;
    }
    const V sign = hn::Set(D(), Limits::min());
    const V infinity = top_of(rule.infinity);
    const V nan_key = top_of(rule.nan_key);
    V least_word = hn::Zero(D());
    V greatest_magnitude = hn::Zero(D());
    change_each(words, keys, count, [&](V word) HWY_ATTR {
      const V magnitude = hn::AndNot(sign, word);
      least_word = hn::Min(least_word, word);
      greatest_magnitude = hn::Max(greatest_magnitude, magnitude);
      const V negative = hn::BroadcastSignBit(hn::Xor(word, flip));
      return hn::IfThenElse(hn::Gt(magnitude, infinity), nan_key,
                            hn::Sub(hn::Xor(magnitude, negative), negative));
    });
    return !hn::AllFalse(D(), hn::Or(hn::Eq(least_word, sign), hn::Gt(greatest_magnitude, infinity)));
  }

  static void decode(Key* keys, std::byte* z, std::int64_t count, const formulas::KeyRule& rule) {
    Key* const words = rule.element_bytes < 4 ? keys : reinterpret_cast<Key*>(z);
    const V flip = top_of(rule.flip);
    if (rule.infinity != 0) {
      const V sign = hn::Set(D(), Limits::min());
      change_each(keys, words, count, [&](V key) HWY_ATTR {
        const V word = hn::Or(hn::Abs(key), hn::And(hn::Xor(key, flip), sign));
        return hn::IfThenZeroElse(hn::Eq(key, hn::Zero(D())), word);
      });
    } else if (rule.flip != 0 || words != keys) {
      change_each(keys, words, count, [&](V key) HWY_ATTR { return hn::Xor(key, flip); });
    }
    if constexpr (sizeof(Key) == 4) {
      if (rule.element_bytes == 1) narrow<std::uint8_t>(keys, z, count);
      if (rule.element_bytes == 2) narrow<std::uint16_t>(keys, z, count);
    }
  }

  static Packing pack(const Key* HWY_RESTRICT keys, std::int64_t* HWY_RESTRICT words, std::int64_t count,
                      int lane_bits) {
    using Unsigned = std::make_unsigned_t<Key>;
    Key low = Limits::min();
    Key high = Limits::max();
    // Most 64-bit integers span a narrow range, and then no bit need be dropped.
    if constexpr (sizeof(Key) == 8) {
      std::swap(low, high);
      for (std::int64_t i = 0; i < count; ++i) {
        low = keys[i] < low ? keys[i] : low;
        high = keys[i] > high ? keys[i] : high;
      }
    }
    const auto bits_of = [](std::uint64_t number) { return 64 - std::countl_zero(number); };
    const int position_bits = bits_of(static_cast<std::uint64_t>(count - 1) >> lane_bits);
    const int key_bits = bits_of(static_cast<Unsigned>(high) - static_cast<Unsigned>(low));
    const int dropped_bits = std::max(key_bits + position_bits - 63, 0);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::uint64_t offset = static_cast<Unsigned>(keys[i]) - static_cast<Unsigned>(low);
      words[i] = static_cast<std::int64_t>(offset >> dropped_bits << position_bits |
                                           static_cast<std::uint64_t>(i) >> lane_bits);
    }
    return {position_bits, dropped_bits};
  }

  static bool has_ties(const std::int64_t* words, std::int64_t count, std::int64_t step, Packing packing) {
    const std::int64_t mask = packing.position_mask();
    std::int64_t ties = 0;
    for (std::int64_t i = step; i < count; ++i) ties += (words[i] ^ words[i - step]) <= mask ? 1 : 0;
    return ties > 0;
  }

  static void unpack(std::int64_t* words, std::int64_t count, Packing packing) {
    const std::int64_t mask = packing.position_mask();
    for (std::int64_t i = 0; i < count; ++i) words[i] &= mask;
  }

  // The network is Batcher's bitonic sort, in the form in which every comparison puts the lesser key first.
  // Each lane has a line of its own, so there are no shuffles.

  static constexpr int group = HWY_TARGET == HWY_AVX3 ? network_rows : 8;
  using Rows = V[group];

  /// Compares each row with the one whose number differs from its own in the bits of `mask`.
  template <int mask, int row = 0>
  static HWY_INLINE void compare(Rows& rows) {
    if constexpr (row < (row ^ mask)) {
      const V lesser = hn::Min(rows[row], rows[row ^ mask]);
      rows[row ^ mask] = hn::Max(rows[row], rows[row ^ mask]);
      rows[row] = lesser;
    }
    if constexpr (row + 1 < group) compare<mask, row + 1>(rows);
  }

  /// The network's steps for blocks of `size` rows: all of them, those that merge the sorted halves, or those
  /// that are left of a longer merge.
  enum class Steps : std::uint8_t { sort, merge, finish };

  template <Steps steps, int size>
  static HWY_INLINE void run_steps(Rows& rows) {
    if constexpr (size > 1) {
      if constexpr (steps == Steps::sort) run_steps<steps, size / 2>(rows);
      compare<steps == Steps::finish ? size / 2 : size - 1>(rows);
      run_steps<Steps::finish, size / 2>(rows);
    }
  }

  /// Runs the steps on a group of rows that are `gap` apart. Its two halves start at `lower` and `upper`.
  template <Steps steps, int size = group>
  static HWY_INLINE void run_on_group(Key* lower, Key* upper, std::int64_t gap) {
    constexpr std::int64_t half = group / 2;
#pragma GCC unroll 1
    for (std::int64_t lane = 0; lane < width; lane += lanes) {
      Rows rows;
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < half; ++i) {
        rows[i] = hn::Load(D(), lower + i * gap * width + lane);
        rows[half + i] = hn::Load(D(), upper + i * gap * width + lane);
      }
      run_steps<steps, size>(rows);
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < half; ++i) {
        hn::Store(rows[i], D(), lower + i * gap * width + lane);
        hn::Store(rows[half + i], D(), upper + i * gap * width + lane);
      }
    }
  }

  /// Finishes a merge in each block of `size * gap` rows, unless it is padding.
  template <int size>
  static HWY_INLINE void finish_blocks(Key* rows, std::int64_t length, std::int64_t gap) {
    for (std::int64_t block = 0; block + gap < length; block += gap * group) {
      for (Key* first = rows + block * width; first < rows + (block + gap) * width; first += width)
        run_on_group<Steps::finish, size>(first, first + group / 2 * gap * width, gap);
    }
  }

  /// Merges the two sorted halves of `size` rows, of which those from `length` on are padding.
  static HWY_INLINE void merge_halves(Key* rows, std::int64_t length, std::int64_t size) {
    std::int64_t gap = size / group;
    for (std::int64_t i = 0; i < gap; ++i)
      run_on_group<Steps::merge>(rows + i * width, rows + (size / 2 + gap - 1 - i) * width, gap);
    for (; gap > group; gap /= group) finish_blocks<group>(rows, length, gap / group);
    if (gap == 2) finish_blocks<2>(rows, length, 1);
    if (gap == 4) finish_blocks<4>(rows, length, 1);
    if (gap == 8) finish_blocks<8>(rows, length, 1);
    if (group == 16 && gap == 16) finish_blocks<group>(rows, length, 1);
  }

  static void sort_columns(Key* rows, std::int64_t length) {
    const auto padded = static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(length, group)));
    std::fill(rows + length * width, rows + padded * width, Limits::max());
    // Each merge runs as soon as its halves are sorted, while they are in the cache.
    for (std::int64_t end = group; end <= padded; end += group) {
      if (Key* const first = rows + (end - group) * width; end - group < length)
        run_on_group<Steps::sort>(first, first + group / 2 * width, 1);
      for (std::int64_t size = 2 * group; (end & (size - 1)) == 0; size *= 2) {
        const std::int64_t start = end - size;
        if (start + size / 2 < length)
          merge_halves(rows + start * width, std::min(size, length - start), size);
      }
    }
  }

  /// log2(lanes) rounds of splitting pairs of vectors into even and odd lanes transpose them.
  template <std::int64_t done = 1>
  static HWY_INLINE void transpose([[maybe_unused]] V (&square)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (done < lanes) {
      V split[lanes];
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < lanes / 2; ++i) {
        split[i] = hn::ConcatEven(D(), square[2 * i + 1], square[2 * i]);
        split[lanes / 2 + i] = hn::ConcatOdd(D(), square[2 * i + 1], square[2 * i]);
      }
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < lanes; ++i) square[i] = split[i];
      transpose<2 * done>(square);
    }
#endif
  }

  /// Transposes each square from the lines' ends to their starts. The last one may overlap its neighbour.
  template <class Load, class Store>
  static HWY_INLINE void transpose_lines(std::int64_t length, const Load& load, const Store& store) {
    for (std::int64_t end = length; end > 0; end = (end - 1) / lanes * lanes) {
#pragma GCC unroll 1
      for (std::int64_t line = 0; line < width; line += lanes) {
        V square[lanes];
#pragma GCC unroll 16
        for (std::int64_t i = 0; i < lanes; ++i) square[i] = load(line, end - lanes, i);
        transpose(square);
#pragma GCC unroll 16
        for (std::int64_t i = 0; i < lanes; ++i) store(square[i], line, end - lanes, i);
      }
    }
  }

  static void load_columns(const Key* const* lines, std::int64_t length, Key* rows) {
    transpose_lines(
        length,
        [&](std::int64_t line, std::int64_t row, std::int64_t i)
            HWY_ATTR { return hn::LoadU(D(), lines[line + i] + row); },
        [&](V keys, std::int64_t line, std::int64_t row, std::int64_t i)
            HWY_ATTR { hn::Store(keys, D(), rows + (row + i) * width + line); });
  }

  static void store_columns(const Key* rows, std::int64_t length, Key* const* lines) {
    transpose_lines(
        length,
        [&](std::int64_t line, std::int64_t row, std::int64_t i)
            HWY_ATTR { return hn::Load(D(), rows + (row + i) * width + line); },
        [&](V keys, std::int64_t line, std::int64_t row, std::int64_t i)
            HWY_ATTR { hn::StoreU(keys, D(), lines[line + i] + row); });
  }

#if HWY_TARGET == HWY_AVX3
  /// Moves the chosen lanes to the front of `rest`. Highway 1.0.3's `Compress` is many times slower under
  /// g++, which copies its tables at each call.
  static HWY_INLINE V compress_onto(V rest, V keys, hn::Mask<D> chosen) {
    if constexpr (sizeof(Key) == 4) {
      return V{_mm512_mask_compress_epi32(rest.raw, chosen.raw, keys.raw)};
    } else {
      return V{_mm512_mask_compress_epi64(rest.raw, chosen.raw, keys.raw)};
    }
  }

  /// Each vector is stored whole at both ends of the gap in z, and the lanes that don't belong fall into the
  /// gap.
  static std::int64_t partition(const Key* keys, std::int64_t count, Key pivot, Key* z) {
    const V pivots = hn::Set(D(), pivot);
    Key* left = z;
    Key* right = z + count;
    const auto deal = [&](V key, hn::Mask<D> lesser, hn::Mask<D> others, std::int64_t taken) HWY_ATTR {
      const V split = compress_onto(hn::Reverse(D(), compress_onto(key, key, others)), key, lesser);
      hn::StoreU(split, D(), left);
      hn::StoreU(split, D(), right - lanes);
      const auto lessers = static_cast<std::int64_t>(hn::CountTrue(D(), lesser));
      left += lessers;
      right -= taken - lessers;
    };
    // The odd keys go first, so that the last vector fills the gap exactly.
    const std::int64_t odd = count % lanes;
    const V first = hn::LoadU(D(), keys);
    const auto is_odd = hn::FirstN(D(), static_cast<std::size_t>(odd));
    deal(first, hn::And(hn::Lt(first, pivots), is_odd), hn::AndNot(hn::Lt(first, pivots), is_odd), odd);
    for (std::int64_t i = odd; i < count; i += lanes) {
      const V key = hn::LoadU(D(), keys + i);
      deal(key, hn::Lt(key, pivots), hn::Not(hn::Lt(key, pivots)), lanes);
    }
    return left - z;
  }
#else
  static constexpr auto partition = nullptr;
#endif

  /// Counts the keys that are less than each, since the branches of other sorts would be unpredictable.
  static void sort_few(Key* keys, std::int64_t count) {
    HWY_ALIGN Key given[few_keys] = {};
    HWY_ALIGN Key ranks[few_keys];
    std::copy_n(keys, count, given);
    for (std::int64_t first = 0; first < count; first += lanes) {
      const V own = hn::Load(D(), given + first);
      V rank = hn::Zero(D());
      for (std::int64_t i = 0; i < count; ++i)
        rank = hn::Sub(rank, hn::VecFromMask(D(), hn::Lt(hn::Set(D(), keys[i]), own)));
      hn::Store(rank, D(), ranks + first);
    }
    // Equal keys have one rank, and the last loop fills the places that follow it.
    std::fill_n(keys, count, Limits::min());
    for (std::int64_t i = 0; i < count; ++i) keys[ranks[i]] = given[i];
    for (std::int64_t i = 1; i < count; ++i) keys[i] = std::max(keys[i], keys[i - 1]);
  }

  static void fold_minima(const Key* keys, std::int64_t count, Key* minima, std::int64_t columns) {
    for (std::int64_t column = 0; column < columns; column += lanes) {
      V least = hn::LoadU(D(), minima + column);
      std::int64_t i = column;
      for (; i + lanes <= count; i += columns) least = hn::Min(least, hn::LoadU(D(), keys + i));
      hn::StoreU(least, D(), minima + column);
      for (Key* minimum = minima + column; i < count; ++i, ++minimum) *minimum = std::min(*minimum, keys[i]);
    }
  }

  static std::int64_t find_at_most(const Key* keys, std::int64_t first, std::int64_t count, Key bound) {
    for (; first + lanes <= count; first += lanes) {
      const auto above = hn::Gt(hn::LoadU(D(), keys + first), hn::Set(D(), bound));
      if (!hn::AllTrue(D(), above)) return first + hn::FindFirstTrue(D(), hn::Not(above));
    }
    while (first < count && keys[first] > bound) ++first;
    return first;
  }

  static std::int64_t count_less(const Key* keys, std::int64_t count, Key bound) {
    std::size_t found = 0;
    std::int64_t i = 0;
    for (; i + lanes <= count; i += lanes)
      found += hn::CountTrue(D(), hn::Lt(hn::LoadU(D(), keys + i), hn::Set(D(), bound)));
    for (; i < count; ++i) found += keys[i] < bound ? 1 : 0;
    return static_cast<std::int64_t>(found);
  }

  static void copy_between(const Key* keys, std::int64_t count, Key low, Key high, Key* z,
                           std::int64_t wanted) {
    const Key* const end = z + wanted;
    std::int64_t i = 0;
#if HWY_TARGET == HWY_AVX3
    // A whole vector is stored, so the last keys are copied one by one.
    for (; i + lanes <= count && end - z >= lanes; i += lanes) {
      const V key = hn::LoadU(D(), keys + i);
      const auto inside = hn::Not(hn::Or(hn::Lt(key, hn::Set(D(), low)), hn::Gt(key, hn::Set(D(), high))));
      hn::StoreU(compress_onto(key, key, inside), D(), z);
      z += hn::CountTrue(D(), inside);
    }
#endif
    for (; i < count && z < end; ++i) {
      *z = keys[i];
      z += keys[i] >= low && keys[i] <= high ? 1 : 0;
    }
  }

  static constexpr SortKernels<Key> kernels{.longest_for_network = lanes >= 8   ? 4096
                                                                   : lanes >= 4 ? 1024
                                                                                : 128,
                                            .encode = encode,
                                            .decode = decode,
                                            .pack = pack,
                                            .has_ties = has_ties,
                                            .unpack = unpack,
                                            .sort_columns = sort_columns,
                                            .load_columns = load_columns,
                                            .store_columns = store_columns,
                                            .partition = partition,
                                            .sort_few = sort_few,
                                            .fold_minima = fold_minima,
                                            .find_at_most = find_at_most,
                                            .count_less = count_less,
                                            .copy_between = copy_between};
};

const SortKernels<std::int32_t>* narrow_sort_kernels() { return &KeyLoops<std::int32_t>::kernels; }
const SortKernels<std::int64_t>* wide_sort_kernels() { return &KeyLoops<std::int64_t>::kernels; }

}  // namespace
}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opx::cpu {

HWY_EXPORT(narrow_sort_kernels);
HWY_EXPORT(wide_sort_kernels);

template <>
const SortKernels<std::int32_t>& sort_kernels() {
  return *HWY_DYNAMIC_DISPATCH(narrow_sort_kernels)();
}

template <>
const SortKernels<std::int64_t>& sort_kernels() {
  return *HWY_DYNAMIC_DISPATCH(wide_sort_kernels)();
}

}  // namespace opx::cpu
#endif
