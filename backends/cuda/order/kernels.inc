// A merge sort of keys and their positions, and a binary search. No two items of a line are equal, so the
// sorted order is unique.

#pragma once

#include "backends/cuda/indexing/gather_kernels.inc"

#ifdef OPX_DEVICE_CODE
namespace opx::formulas {
#include "backends/formulas/order.inc"
}  // namespace opx::formulas
#endif

namespace opx::cuda {

/// A block sorts or merges this many items in shared memory.
inline constexpr int sort_tile_bits = 11;
inline constexpr int sort_tile = 1 << sort_tile_bits;

/// The arguments of one pass, which makes sorted runs. Only the first `kept` items of each run are written.
struct SortArguments {
  formulas::KeyRule rule;
  const void* x;
  /// Either may be null. They are written by the last pass.
  void* values;
  std::int64_t* indices;
  Space lines;
  /// The strides from one element of a line to the next.
  std::int64_t steps[offset_count];
  std::int64_t length;
  std::int64_t kept;

  /// The runs that this pass makes have 2^run_bits items, and a line has `runs` of them.
  int run_bits;
  std::int64_t runs;
  /// A merge gives each run this many blocks.
  std::int64_t tiles_in_a_run;
  /// Each has room for `length` items of each line. `target` is null in the last pass.
  const void* source;
  void* target;
};

/// The fields mirror those of `opx::SearchPlan`.
struct SearchArguments {
  formulas::KeyRule rule;
  formulas::Search search;
  const void* sorted;
  std::int64_t length;
  std::int64_t sorted_step;
  const void* values;
  std::int64_t count;
  std::int64_t value_step;
  void* z;
};

#ifdef OPX_DEVICE_CODE

inline std::int64_t key_at(const void* elements, std::int64_t offset, const formulas::KeyRule& rule) {
  const std::uint64_t bits = rule.element_bytes == 1   ? static_cast<const std::uint8_t*>(elements)[offset]
                             : rule.element_bytes == 2 ? static_cast<const std::uint16_t*>(elements)[offset]
                             : rule.element_bytes == 4 ? static_cast<const std::uint32_t*>(elements)[offset]
                                                       : static_cast<const std::uint64_t*>(elements)[offset];
  return formulas::sort_key(bits, rule);
}

/// Word is int32_t if the elements and the positions fit it, and else int64_t.
template <class Word>
struct alignas(2 * sizeof(Word)) SortItem {
  Word key;
  Word position;

  bool operator<(const SortItem& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

/// Stores the item that has this rank in the run that begins at `start`.
template <class Word>
__forceinline__ void store_sorted(const SortArguments& arguments, std::int64_t line, std::int64_t start,
                                  std::int64_t rank, SortItem<Word> item) {
  if (arguments.target != nullptr) {
    static_cast<SortItem<Word>*>(arguments.target)[line * arguments.length + start + rank] = item;
    return;
  }
  const Place place = locate(arguments.lines, line);
  const auto offset = [&](int slot, std::int64_t i) {
    return place.offsets[slot] + i * arguments.steps[slot];
  };
  if (arguments.indices != nullptr) arguments.indices[offset(1, rank)] = item.position;
  if (arguments.values == nullptr) return;
  visit_bits(arguments.rule.element_bytes, [&](auto type) {
    using T = decltype(type);
    static_cast<T*>(arguments.values)[offset(result_slot, rank)] =
        static_cast<const T*>(arguments.x)[offset(0, item.position)];
  });
}

/// The first pass is a bitonic sort. A tile holds one run, or the single runs of several short lines.
template <class Word>
__forceinline__ void sort_tiles(const SortArguments& arguments) {
  using Item = SortItem<Word>;
  __shared__ Item items[sort_tile];
  const int run = 1 << arguments.run_bits;
  const std::int64_t first_line = blockIdx.x / arguments.runs << (sort_tile_bits - arguments.run_bits);
  const std::int64_t start = blockIdx.x % arguments.runs * run;
  const int length = available(start, arguments.length, run);
  const int count = available(first_line, arguments.lines.size, sort_tile / run) * run;
  const int thread = static_cast<int>(threadIdx.x);
#pragma unroll 1
  for (int i = thread; i < count; i += block_threads) {
    const int column = i & (run - 1);
    Item item{std::numeric_limits<Word>::max(), std::numeric_limits<Word>::max()};
    if (column < length) {
      const std::int64_t offset = locate(arguments.lines, first_line + (i >> arguments.run_bits)).offsets[0] +
                                  (start + column) * arguments.steps[0];
      item = {static_cast<Word>(key_at(arguments.x, offset, arguments.rule) >> (64 - 8 * sizeof(Word))),
              static_cast<Word>(start + column)};
    }
    items[i] = item;
  }
  __syncthreads();

  for (int size = 2; size <= run; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      for (int pair = thread; pair < count / 2; pair += block_threads) {
        const int low = 2 * pair - (pair & (distance - 1));
        // A merge's first step mirrors the upper half, so that every comparison has the same direction.
        const int high = low ^ (distance == size / 2 ? size - 1 : distance);
        const Item first = items[low];
        const Item second = items[high];
        if (second < first) {
          items[low] = second;
          items[high] = first;
        }
      }
      __syncthreads();
    }
  }

#pragma unroll 1
  for (int i = thread; i < count; i += block_threads) {
    const int rank = i & (run - 1);
    if (rank < length && rank < arguments.kept)
      store_sorted(arguments, first_line + (i >> arguments.run_bits), start, rank, items[i]);
  }
}

/// Returns how many of the first `count` items of a merge come from `left`.
template <class Item, class Count>
__forceinline__ Count merge_path(const Item* left, Count left_count, const Item* right, Count right_count,
                                 Count count) {
  Count low = count > right_count ? count - right_count : 0;
  Count high = count < left_count ? count : left_count;
  while (low < high) {
    const Count middle = (low + high) / 2;
    if (left[middle] < right[count - 1 - middle]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// A later pass merges pairs of runs. A block loads the parts of the two that make up one tile of the result.
template <class Word>
__forceinline__ void merge_runs(const SortArguments& arguments) {
  using Item = SortItem<Word>;
  __shared__ Item items[sort_tile];
  __shared__ std::int64_t from_left[2];
  const std::int64_t half = std::int64_t{1} << (arguments.run_bits - 1);
  const std::int64_t run = blockIdx.x / arguments.tiles_in_a_run;
  const std::int64_t line = run / arguments.runs;
  const std::int64_t start = run % arguments.runs * 2 * half;
  const auto kept_of = [&](std::int64_t count) {
    return count < 0 ? 0 : count < arguments.kept ? count : arguments.kept;
  };
  const auto count_from = [&](std::int64_t first) {
    return kept_of(arguments.length - first < half ? arguments.length - first : half);
  };
  const std::int64_t left_count = count_from(start);
  const std::int64_t right_count = count_from(start + half);
  const std::int64_t first = blockIdx.x % arguments.tiles_in_a_run * sort_tile;
  if (first >= kept_of(left_count + right_count)) return;
  const int count = available(first, kept_of(left_count + right_count), sort_tile);

  const Item* const left = static_cast<const Item*>(arguments.source) + line * arguments.length + start;
  const Item* const right = left + (right_count > 0 ? half : 0);
  const int thread = static_cast<int>(threadIdx.x);
  if (thread < 2)
    from_left[thread] = merge_path(left, left_count, right, right_count, first + thread * count);
  __syncthreads();
  const int lefts = static_cast<int>(from_left[1] - from_left[0]);
  for (int i = thread; i < count; i += block_threads)
    items[i] = i < lefts ? left[from_left[0] + i] : right[first - from_left[0] + i - lefts];
  __syncthreads();

  // Each thread merges a few neighbouring items. They go back through shared memory, so that stores coalesce.
  constexpr int share = sort_tile / block_threads;
  const int own = thread * share < count ? thread * share : count;
  int next_left = merge_path(items, lefts, items + lefts, count - lefts, own);
  int next_right = lefts + own - next_left;
  Item merged[share]{};
#pragma unroll
  for (int i = 0; i < share; ++i) {
    if (own + i >= count) continue;
    const bool takes_left =
        next_right == count || (next_left < lefts && items[next_left] < items[next_right]);
    merged[i] = items[takes_left ? next_left++ : next_right++];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < share; ++i) items[thread * share + i] = merged[i];
  __syncthreads();
#pragma unroll 1
  for (int i = thread; i < count; i += block_threads)
    store_sorted(arguments, line, start, first + i, items[i]);
}

template <class = void>
__forceinline__ void search_sorted(const SearchArguments& arguments) {
  const std::int64_t i = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= arguments.count) return;
  const std::int64_t key = key_at(arguments.values, i * arguments.value_step, arguments.rule);
  const bool counts_equal = arguments.search == formulas::Search::count_not_greater;
  std::int64_t low = 0;
  bool is_present = false;
  for (std::int64_t high = arguments.length; low < high;) {
    const std::int64_t middle = (low + high) / 2;
    const std::int64_t element = key_at(arguments.sorted, middle * arguments.sorted_step, arguments.rule);
    is_present = is_present || element == key;
    if (element < key || (counts_equal && element == key)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (counts_equal || arguments.search == formulas::Search::count_less) {
    static_cast<std::int64_t*>(arguments.z)[i] = low;
  } else {
    static_cast<bool*>(arguments.z)[i] = (is_present && !formulas::is_nan_key(key, arguments.rule)) ==
                                         (arguments.search == formulas::Search::is_present);
  }
}

#endif

}  // namespace opx::cuda
